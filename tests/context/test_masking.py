"""Sentences on which masking was tuned. tests/bench/bench_masking.py measures it on others."""

import pytest

from cns_bridge.context.extractor import extract
from cns_bridge.context.masking import mask

HEX = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
DIGEST = "RdJUflcE3cUzKiMqQgsCu06FPu9UdIJO0beYbPhHN4k6apgJtifcoCtT9bcxOpYBtpD2kCM6Sbzg4CausW/PKQ=="


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("The API key for datadog: {}", HEX),
        ("The password for staging: {}", "Fak3Winter77"),
        ("The password for staging:\n{}", "Fak3-Winter77"),
        ("Always use admin / {} there.", "Fak3Slash99!"),
        ("The router takes admin/{} for now.", "fakepass1"),
        ("The passphrase is {}.", "correct horse battery staple"),
        ("Our GPG passphrase for releases: {}", "violet otter climbs nine stairs"),
        ('Unlock it with the passphrase "{}" each time.', "the moon is cheese"),
        ("My wallet's seed phrase is {}.", "apple river stone cloud tiger lamp"),
        ("Bill it to {} always.", "4111 1111 1111 1111"),
        ("Amex {} expires soon.", "378282246310005"),
        ("The card is {}.", "4000-1234-5678-9011"),
        ("Its CVV is {}.", "737"),
        ("Pay into {} only.", "GB82 WEST 1234 5698 7654 32"),
        ("The door code is {}.", "48213"),
        ("Use {} as the password.", "hunter22"),
        ("{} is the root password.", "Tr0ub4dor"),
        ("I changed the password. It's {} now.", "Fak3Spring12"),
        ("Log in as deploy with {} please.", "Fak3Deploy01"),
        ("pw {} for the box", "fake1234"),
        ("The wifi password at the office is {}", "sunflower"),
        ("The Heroku API key is {}.", "01234567-89ab-cdef-0123-456789abcdef"),
        ("Here is the Grafana token, keep it safe: {}", HEX),
        ("DD_API_KEY {} goes in the env.", HEX),
        ("Try {} on the NAS.", "Fak3#Nas2030"),
        ("Run docker login -u bob -p {} first.", "swordfish"),
        ("Run redis-cli -h db -a {} ping.", "swordfish"),
        ("Fetch https://maps.example.com/v1?key={}&q=x daily.", "abcd1234efgh"),
        ("Das Passwort für den Server lautet {}.", "Geheim123"),
        ("数据库密码是{}。", "fake1234"),
        ("SMTP pass is {} for the alerts mailbox.", "qzvt hnbk wjrd plmc"),
        ("Decrypt it with the passphrase {}.", "seven quiet herons wading north"),
        ("OpenWeather takes {} on the free tier.", HEX),
        ("The BitLocker recovery key is {}.", "111222-333444-555666-777888"),
        ("ldap bind credentials: cn=svc, {}", "Sv(Bind)2031x"),
        ("sudo will ask for a password, type {}.", "raspberry314"),
        ("The SNMP community string is {}.", "n3tw0rkR0"),
        ("Creds are bob:{} on the proxy.", "Fak3Proxy1"),
        ("The TOTP seed is {}.", "JBSW Y3DP EHPK 3PXQ"),
        ("Add {} to the authenticator.", "jbsw y3dp ehpk 3pxq"),
        ("For 2FA enter {}.", "JBSWY3DPEHPK3PXQ"),
        ("Unzip it with unzip -P {} dump.zip", "tangerine7"),
        ("7z x -p{} dump.7z", "tangerine"),
        ("ldapsearch -x -D cn=admin -w {} -b dc=example", "tangerine"),
        ("smbclient //nas/share -U jo%{}", "tangerine"),
        ("openssl enc -d -pass pass:{} -in a.enc", "tangerine"),
        ("net use Y: //nas/pub /u:jo {}", "tangerine"),
        ("Its PUK: {}", "55012873"),
        ("htpasswd -bc users jo {}", "tangerine"),
        ("echo 'bob:{}' | chpasswd", "Thistle88"),
        ("echo bob:{} | sudo chpasswd", "thistle"),
        ("echo {} | sudo -S reboot", "thistle"),
        ("machine ftp.example.test login jo password {}", "fernbank"),
        ("machine ftp\n  login jo\n  password {}\n", "fernbank"),
        ("db.example.test:5432:shop:jo:{}", "fernbank"),
    ],
)
def test_masks_what_the_words_around_it_give_away(template, secret):
    masked = mask(text := template.format(secret))
    assert not any(word in masked for word in secret.split() if len(word) > 3 or word == secret), masked
    assert mask(masked) == masked
    assert secret not in str(extract([("user", text)]))


@pytest.mark.parametrize(
    "text",
    [
        "The token bug was fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8.",
        "The password reset commit is 9fceb02.",
        "The API key check broke in commit: 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "The login request 123e4567-e89b-12d3-a456-426614174000 failed.",
        "The primary key is 123e4567-e89b-12d3-a456-426614174000.",
        "The key for staging: /etc/ssl/Staging2030/site.key",
        "The password is in config/secrets/prod2.yaml, and the passphrase is stored in Vault.",
        "Tokens are signed with HS256 and expire after 3600s.",
        "The key point is that the tests pass on Python 3.12 in us-east-1.",
        "Never send the password to anyone else.",
        "The password field is broken, see PROJ-1234.",
        "Pin numpy to 1.26.4 until 2030-01-31.",
        "It took 1700000000000 ms on port 8443, read / write.",
        "Mail the token to Ann2@example.com.",
        "The last good commit before the key rotation was 5d2a8c4e9f1b3706a8e2c4d6f8091b3d5e7f9a1c.",
        f"Its MD5 is {HEX}.",
        "It reads in one pass, so a transcript may be larger than any packet.",
        "See [Rotate a key](guides/rotate-a-key.md) for the HMAC-SHA256 secret.",
        "The fix for the leaked token is b6d40e8.",
        "The login page is slow.",
        f'"integrity": "sha512-{DIGEST}"',
        f"The js-tokens entry has integrity sha512-{DIGEST}",
        f"example.test/mod v1.2.0 h1:{DIGEST[:43]}=",
        "The key will have been used when they come back.",
        "The code does HTTP POST JSON calls.",
        "Run unzip -p dump.zip and mkdir -p out, or unzip -P $ZIP_PW dump.zip.",
        "The default login and password fields need labels.",
    ],
)
def test_leaves_the_rest_alone(text):
    assert mask(text) == text
