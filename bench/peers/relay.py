"""The floor: starlette and httpx passing text on, with no prompt, filter or transcript."""

import json
import sys

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

port, model_url = sys.argv[1:]
idle_clients = []  # One connection each, because httpx's own pool slows down as it grows.


async def chat(request):
    body = {"model": "instant", "stream": True, "messages": (await request.json())["messages"]}

    async def deltas():
        client = idle_clients.pop() if idle_clients else httpx.AsyncClient(verify=False)
        async with client.stream("POST", f"{model_url}/v1/chat/completions", json=body) as reply:
            async for line in reply.aiter_lines():
                if line.startswith("data: {"):
                    text = json.loads(line[6:])["choices"][0]["delta"].get("content", "")
                    delta = json.dumps({"type": "text-delta", "delta": text}, ensure_ascii=False)
                    yield f"data: {delta}\n\n"
        idle_clients.append(client)

    return StreamingResponse(deltas(), media_type="text/event-stream")


app = Starlette(routes=[Route("/chat", chat, methods=["POST"])])
uvicorn.run(app, port=int(port), log_level="warning")
