"""Finds passwords by their place in a command line or a file of logins, however ordinary they look."""

import re
from collections.abc import Iterator

_VALUE = r"""(?P<value>"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s`'"]++)"""
_ARGUMENTS = r"(?: [^\n|;&]{0,200}?)?"
_OPTIONS = r"(?: -\w++)*+"
_PIPED = r"[^\n|]{0,100}?"

# Programs, and what stands between their other arguments and the password.
_BEFORE_PASSWORD = {
    r"zip|unzip|zipcloak|mosquitto_(?:pub|sub|rr)|ipmitool|bcp|[io]sql": "-P ?",
    r"7z[arz]?|rar|unrar|mariadb(?:-\w{1,10})?": "-h?p",
    r"cqlsh|cypher-shell|useradd|usermod|rdesktop|nxc|hydra": "-p ",
    r"ldap\w{1,10}": "-w ",
    r"openssl": r"(?:-k |-pass(?:in|out|word)? pass:)",
    r"keytool|jarsigner|influx|plink|pscp|putty|vncviewer": r"-(?:\w{0,9}pass(?:word|wd)?|pw) ",
    r"snmp(?:walk|get|set|bulkwalk)": "-[cAX] ",
    r"smbclient|rpcclient|smbget": r"(?:-U ?|--user[= ])[^\s%]{1,100}+%",
    r"lftp": r"-u [^\s,]{1,100}+,",
    r"http|https|xh": r"(?:-a|--auth) [^\s:]{1,100}+:",
    r"xfreerdp\d?|cmdkey": "/p(?:ass)?:",
    r"net use": r"/u(?:ser)?:\S{1,100}+ (?![/*])",
    r"nmcli": r"(?:password|wifi-sec\.psk) ",
    r"sqlplus|expdp|impdp": r"\w{1,100}+/(?=[^\s@/]{1,100}+@)",
    r"htpasswd": r"-\w{0,4}b\w{0,4}+(?: -\w++)*+ \S++ \S++ ",
}
_PATTERNS = [
    *(rf"\b(?:{names}){_ARGUMENTS} {before}(?!-){_VALUE}" for names, before in _BEFORE_PASSWORD.items()),
    rf"\b(?:wpa_passphrase|rabbitmqctl (?:add_user|change_password)|net user) \S++ (?![-/]){_VALUE}",
    rf"""\b(?:echo|printf){_OPTIONS} ["']?[\w.-]{{1,64}}+:(?P<value>[^\n|]{{1,200}}?)["']? ?\|{_PIPED}chpasswd""",
    r"""\bchpasswd ?<<< ?["']?[\w.-]{1,64}+:(?P<value>[^\s"']++)""",
    rf"\b(?:echo|printf){_OPTIONS} {_VALUE} ?\|{_PIPED}"
    r"(?:sudo -\w?S|passwd\b|-stdin|-passphrase-fd|kinit|cryptsetup)",
    # .netrc and its like, on one line or several
    rf"\b(?:machine\s++\S++|default)(?:\s++(?:login|user|account|port)\s++(?!and |or )\S++){{1,3}}"
    rf"\s++password\s++{_VALUE}",
    rf"\bmachine\s++[\w-]++\.\S++\s++password\s++{_VALUE}",
    rf"(?m:^[ \t]*+(?:login|user(?:name)?)[ \t]++\S++\s++password[ \t]++{_VALUE}[ \t\r]*+$)",
    rf"\brequirepass (?!is |in |to |and ){_VALUE}",
    # .pgpass
    r"(?<![\w:.*-])[\w.*-]{1,100}+:(?:\d{4,5}|\*):[\w*-]{1,64}+:[A-Za-z_][\w-]{0,63}+:(?P<value>[^\s:`]++)(?!:)",
]
_PLACES = [re.compile(pattern) for pattern in _PATTERNS]
# Most text holds none of these, and is spared those searches.
_CUES = re.compile(r" -|pass|\||/p|@|_user|net use|:(?:\d{4,5}|\*):")


def spans_in_commands(text: str) -> Iterator[tuple[int, int]]:
    """A variable, such as $PASSWORD, is no secret."""
    for pattern in _PLACES if _CUES.search(text) else ():
        for found in pattern.finditer(text):
            value = found["value"].rstrip(".,;")
            if value and not re.match(r"""["']?(?:\$\D|%s)""", value):
                yield found.start("value"), found.start("value") + len(value)
