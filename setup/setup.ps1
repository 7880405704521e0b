<#
.SYNOPSIS
Installs avatar-bridge for this user, with a Python of its own, and sets it up.

.DESCRIPTION
Run it as often as you like. It needs no administrator rights.
Other options go to `avatar-bridge setup`, such as --server or --no-ask.

.EXAMPLE
powershell -ExecutionPolicy Bypass -File setup\setup.ps1 -AITuberKit C:\src\aituber-kit
#>
# This file stays ASCII: Windows PowerShell 5.1 reads a script in the system's code page.
[CmdletBinding(PositionalBinding = $false)]
param(
    [string]$AITuberKit,
    [switch]$DryRun,
    [switch]$Uninstall,
    [Parameter(ValueFromRemainingArguments = $true)][string[]]$Options = @()
)
$ErrorActionPreference = 'Stop'

# The spellings of setup.sh must not slip past this script and do the opposite.
if ($Options -contains '--dry-run') { $DryRun = $true }
if ($Options -contains '--uninstall') { $Uninstall = $true }
if ($DryRun) { $Options += '--dry-run' }
if ($Uninstall) { $Options += '--uninstall' }
# In 5.1 a closing backslash would escape the quote round a path with spaces.
if ($AITuberKit) { $Options += '--aituberkit', $AITuberKit.TrimEnd('\') }

function Stop-Setup([string]$Cause) {
    [Console]::Error.WriteLine($Cause)
    exit 1
}

function Invoke-Step([string]$Title, [scriptblock]$Work) {
    if ($DryRun) { Write-Host "Would do: $Title"; return }
    Write-Host "Doing: $Title"
    $global:LASTEXITCODE = 0
    & $Work
    if ($LASTEXITCODE) { Stop-Setup "Could not $Title, for the cause above." }
}

function Assert-AppDataIsReal {
    if (-not $env:APPDATA) { return }
    $name = "avatar-bridge-probe-$([guid]::NewGuid())"
    # In a new folder, since that is what Windows redirects.
    $folder = [IO.Directory]::CreateDirectory((Join-Path $env:APPDATA $name)).FullName
    try {
        [IO.File]::WriteAllText((Join-Path $folder 'probe'), '')
        $packages = Join-Path $env:LOCALAPPDATA 'Packages'
        $captor = Get-ChildItem -LiteralPath $packages -Directory -ErrorAction SilentlyContinue |
            Where-Object { [IO.File]::Exists("$($_.FullName)/LocalCache/Roaming/$name/probe") }
    }
    finally { [IO.Directory]::Delete($folder, $true) }
    if ($captor) {
        Stop-Setup (@(
                "This terminal belongs to the packaged app $($captor.Name)."
                'Windows redirects what it writes under AppData to Packages\...\LocalCache, where'
                'no other program finds it: Python and the Startup shortcut would be lost.'
                'Nothing was changed. Open PowerShell from the Start menu, and run this again there.'
            ) -join [Environment]::NewLine)
    }
}

function Find-Program([string]$Name, [string]$Folder) {
    "$Name.exe", $Name | ForEach-Object { Join-Path $Folder $_ } |
        Where-Object { [IO.File]::Exists($_) } | Select-Object -First 1
}

function Find-Uv {
    $onPath = Get-Command uv -CommandType Application -ErrorAction SilentlyContinue
    if ($onPath) { @($onPath)[0].Path } else { Find-Program uv $bin }
}

function Install-Uv {
    $url = if ($env:UV_INSTALLER_URL) { $env:UV_INSTALLER_URL } else { 'https://astral.sh/uv/install.ps1' }
    $env:UV_INSTALL_DIR = $bin
    $env:UV_NO_MODIFY_PATH = '1'
    # In a process of its own, as uv's makers advise: its installer calls `exit`.
    $command = "[Net.ServicePointManager]::SecurityProtocol = 'Tls12'; Invoke-RestMethod '$url' | Invoke-Expression"
    & (Get-Process -Id $PID).Path -NoProfile -ExecutionPolicy Bypass -Command $command
}

function Install-Bridge {
    # From inside, since uv would split the full path of a constraints file at its spaces.
    $checkout = [IO.Path]::GetDirectoryName($PSScriptRoot)
    $pinned = @(if ([IO.File]::Exists("$checkout/constraints.txt")) { '--constraints', 'constraints.txt' })
    $python = if ($env:UV_PYTHON) { $env:UV_PYTHON } else { '3.11' }
    $preference = if ($env:UV_PYTHON_PREFERENCE) { $env:UV_PYTHON_PREFERENCE } else { 'only-managed' }
    & $uv --directory $checkout tool install --python $python --python-preference $preference @pinned '.[nats,notify]'
}

Assert-AppDataIsReal

$bin = [IO.Path]::Combine($HOME, '.local', 'bin')
if (-not (Find-Uv) -and -not $Uninstall) { Invoke-Step 'install uv' { Install-Uv } }
$uv = Find-Uv
if ($uv) {
    # uv prints UTF-8, which the console's own code page would garble in a Japanese path.
    $encoding = [Console]::OutputEncoding
    [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false
    try { $bin = & $uv tool dir --bin } finally { [Console]::OutputEncoding = $encoding }
}
$bridge = Find-Program avatar-bridge $bin

if ($Uninstall) {
    if (-not $bridge) { Write-Host 'avatar-bridge is not installed.'; exit 0 }
    & $bridge setup @Options
    if ($LASTEXITCODE) { exit $LASTEXITCODE }
    Invoke-Step 'remove the command' { & $uv tool uninstall avatar-bridge }
    exit 0
}

if ($bridge) {
    Write-Host 'Already done: install the command (for newer code, run: avatar-bridge upgrade)'
}
else {
    Invoke-Step 'install the command, with a Python of its own' { Install-Bridge }
    $bridge = Find-Program avatar-bridge $bin
}

if (($env:PATH -split [IO.Path]::PathSeparator) -notcontains $bin) {
    Invoke-Step "put $bin on PATH" {
        & $uv tool update-shell -qq
        # uv also fails if PATH is already right, and only this terminal is older than that.
        $global:LASTEXITCODE = 0
        Write-Host "Open a new terminal. If it does not find avatar-bridge, add $bin to PATH yourself."
    }
}

if (-not $bridge) {
    Write-Host 'Would do: avatar-bridge setup (home folder, embedding model, voice engine, overlay, shortcuts)'
    exit 0
}
& $bridge setup @Options
exit $LASTEXITCODE
