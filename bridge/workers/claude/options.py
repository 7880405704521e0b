"""How Claude Code is started, so that a job gets its own tools and nothing of the owner's."""

import os
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from bridge.errors import BridgeError
from bridge.settings.lanes import ClaudeSettings
from bridge.workers.environment import secret_variables
from bridge.workers.job import Job, Tool

TOOL_SERVER = "ops"
MAX_LINE_BYTES = 16_000_000
# It never deletes its temporary files, or the log that it keeps of each tool server.
_SCRATCH_VARIABLES = "CLAUDE_CODE_TMPDIR", "XDG_CACHE_HOME"
_SWITCHES = {
    # Fail at once: the Coordinator has other models to try.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "DISABLE_COMPACT": "1",
    # Send the model nothing but the job.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "ENABLE_TOOL_SEARCH": "false",
}


def options_for(
    job: Job, model: str, system_file: Path, settings: ClaudeSettings
) -> sdk.ClaudeAgentOptions:
    scratch = system_file.parent
    # The SDK lays these over the bridge's environment, so a variable can only be blanked.
    blanked = dict.fromkeys(secret_variables(os.environ), "")
    built_in = ["WebSearch"] if job.role == "search" else []
    servers: dict[str, sdk.McpServerConfig] = {}
    if job.tools:
        served = [_served(tool) for tool in job.tools]
        servers[TOOL_SERVER] = sdk.create_sdk_mcp_server(TOOL_SERVER, tools=served)
    return sdk.ClaudeAgentOptions(
        model=model,
        effort=None if job.role == "investigate" else settings.effort,
        system_prompt={"type": "file", "path": str(system_file)},  # A string would go into argv.
        cwd=scratch.parent,  # The model is told of it, so it stays the same for the prompt cache.
        tools=built_in,
        allowed_tools=built_in + [f"mcp__{TOOL_SERVER}__{tool.name}" for tool in job.tools],
        mcp_servers=servers,
        strict_mcp_config=True,
        setting_sources=[],
        max_turns=job.max_steps,
        include_partial_messages=True,
        max_buffer_size=MAX_LINE_BYTES,
        extra_args={"no-session-persistence": None},
        env=blanked | _SWITCHES | dict.fromkeys(_SCRATCH_VARIABLES, str(scratch)),
    )


def _served(tool: Tool) -> sdk.SdkMcpTool[Any]:
    async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            text, failed = await tool.call(arguments), False
        except BridgeError as error:
            text, failed = str(error), True
        return {"content": [{"type": "text", "text": text}], "is_error": failed}

    # Without these two keys the SDK would read the schema as a table of Python types.
    schema = {"type": "object", "properties": {}, **tool.schema}
    return sdk.SdkMcpTool(tool.name, tool.description, schema, handle)
