# An agent for PowerShell with no modules. It greets `human`, then repeats what it is asked.
#
#   cns agent add tern
#   pwsh examples/powershell_agent.ps1 tern &
#   cns ask tern "any fish?"
#
# On the Windows side of WSL, give -Mailbox (the folder that holds inbox and outbox) and -KeyFile.
# Run one copy for each name: it takes no claims.
param([string]$Name = 'tern', [string]$Mailbox, [string]$KeyFile)
$ErrorActionPreference = 'Stop'
$bus = if ($env:CNS_HOME) { $env:CNS_HOME } else { "$HOME/.cns" }
if (-not $Mailbox) { $Mailbox = "$bus/bus/agents/$Name" }
if (-not $KeyFile) { $KeyFile = "$bus/keys/$Name.key" }
$Mailbox, $KeyFile = (Convert-Path -LiteralPath $Mailbox), (Convert-Path -LiteralPath $KeyFile)
$utf8 = [Text.UTF8Encoding]::new($false)
$mark = ',"signature":'

function Get-Signature([string]$Text) {
    $secret = [IO.File]::ReadAllLines($KeyFile)[0]
    $hmac = [Security.Cryptography.HMACSHA256]::new($utf8.GetBytes($secret))
    [Convert]::ToBase64String($hmac.ComputeHash($utf8.GetBytes($Text)))
}

# Both arguments are members of a JSON object. The text is signed as it is written.
function Send-Packet([string]$Header, [string]$Body) {
    $open = '{"header":{"origin_id":"' + $Name + '",' + $Header + '},"body":{' + $Body + '}'
    $path = "$Mailbox/outbox/$([guid]::NewGuid())"
    [IO.File]::WriteAllText("$path.tmp", $open + $mark + '{"value":"' + (Get-Signature ($open + '}')) + '"}}', $utf8)
    [IO.File]::Move("$path.tmp", "$path.uscp.json")
}

# A string of the header or body, still escaped: ConvertFrom-Json would turn some texts into dates.
# A delivered packet has its keys sorted, so these come after anything of the same name inside `data`.
function Get-Field([string]$Text, [string]$Key) {
    $at = $Text.LastIndexOf('"' + $Key + '":"', [StringComparison]::Ordinal) + $Key.Length + 4
    [regex]::new('\G(?>[^"\\]+|\\.)*').Match($Text, $at).Value
}

function Invoke-Answer([string]$File) {
    $text = [IO.File]::ReadAllText($File)
    $at = [Math]::Max(0, $text.LastIndexOf($mark, [StringComparison]::Ordinal))
    $signed = $text.Substring(0, $at) + '}'
    $expected = $mark + '{"value":"' + (Get-Signature $signed) + '"'
    if (-not $text.Substring($at).StartsWith($expected, [StringComparison]::Ordinal)) {
        Write-Warning "Setting aside ${File}: its signature does not match."
        $dead = [IO.Directory]::CreateDirectory("$Mailbox/cns_dead_letter").FullName
        [IO.File]::Move($File, "$dead/$([IO.Path]::GetFileName($File))")
        return
    }
    if ((Get-Field $signed 'intent') -ceq 'query') {
        $start = '{"body":{'.Length
        $data = $signed.Substring($start, $signed.LastIndexOf(',"encoding":', [StringComparison]::Ordinal) - $start)
        $header = '"intent":"response","destination_id":"' + (Get-Field $signed 'origin_id') +
            '","correlation_id":"' + (Get-Field $signed 'packet_id') + '"'
        Send-Packet $header ($data + ',"message":"' + $Name + ' heard: ' + (Get-Field $signed 'message') + '"')
    }
    [IO.File]::Delete($File) # last, so that a crash loses nothing
}

$greeting = '"packet_id":"' + [guid]::NewGuid() + '","intent":"register","destination_id":"human"'
Send-Packet $greeting ('"message":"' + $Name + ' is aboard ' + [char]0x2693 + '"')
while ($true) {
    $files = [IO.Directory]::GetFiles("$Mailbox/inbox", '*.uscp.json')
    [Array]::Sort($files, [StringComparer]::Ordinal) # most urgent first, then oldest
    foreach ($file in $files) { Invoke-Answer $file }
    Start-Sleep -Milliseconds 100
}
