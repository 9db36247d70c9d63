"""A short-lived program that requests a heartbeat URL or sends through Apprise.

On failure it prints one phrase of its own. A library's words could repeat the URL.
"""

import os
import sys

URL_VARIABLE = "SLOTD_NOTIFY_URL"  # not an argument, which `ps` would show to other users
HOPELESS = 3  # the exit code when trying again cannot help
NO_APPRISE = "Apprise is not installed; install slotd with its extra, as `slotd[apprise]`"
PATIENCE = 10.0


class Failure(Exception):
    def __init__(self, phrase: str, exit_code: int = 1) -> None:
        super().__init__(phrase)
        self.exit_code = exit_code


def beat(url: str) -> None:
    import base64
    import string
    from urllib import error, parse, request

    try:
        parts = parse.urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        headers = {"User-Agent": "slotd"}
        plain = parse.urlunsplit((parts.scheme, host.encode("idna").decode(), *parts[2:]))
        asking = request.Request(parse.quote(plain, safe=string.punctuation), headers=headers)
        if login:
            token = base64.b64encode(parse.unquote_to_bytes(login)).decode()
            asking.add_unredirected_header("Authorization", f"Basic {token}")
        request.urlopen(asking, timeout=PATIENCE).close()
    except error.HTTPError as refusal:
        raise Failure(f"the server answered with status {refusal.code}") from None
    except OSError as failure:
        raise Failure(_network_phrase(getattr(failure, "reason", failure))) from None
    except ValueError:
        raise Failure("the URL is not valid", HOPELESS) from None


def _network_phrase(cause: object) -> str:
    import socket
    import ssl

    phrases = {
        ssl.SSLCertVerificationError: "the server's certificate could not be verified",
        socket.gaierror: "the server's name could not be resolved",
        ConnectionRefusedError: "the server refused the connection",
        TimeoutError: "the server did not answer in time",
    }
    found = (phrase for kind, phrase in phrases.items() if isinstance(cause, kind))
    return next(found, "the server could not be reached")


def send(url: str, only_check: bool) -> None:
    try:
        import apprise
    except ImportError:
        raise Failure(NO_APPRISE, HOPELESS) from None
    services = apprise.Apprise()
    if not services.add(url):
        raise Failure("Apprise does not accept this URL", HOPELESS)
    if only_check:
        return
    recovered = os.environ["SLOTD_STATE"] == "recovered"
    if not services.notify(
        title=os.environ["SLOTD_TITLE"],
        body=os.environ["SLOTD_MESSAGE"],
        notify_type=apprise.NotifyType.SUCCESS if recovered else apprise.NotifyType.WARNING,
        body_format=apprise.NotifyFormat.TEXT,
    ):
        raise Failure("the service could not be reached, or refused the message")


def main(action: str) -> int:
    url = os.environ.pop(URL_VARIABLE)
    with open(os.dup(1), "w") as answer, open(os.devnull, "w") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
        try:
            beat(url) if action == "beat" else send(url, only_check=action == "check")
        except Failure as failure:
            answer.write(str(failure))
            return failure.exit_code
        except Exception as error:
            answer.write(f"it failed with {type(error).__name__}")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
