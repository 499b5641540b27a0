"""nginx, which shows sites the coordinator's certificate and passes their requests to the SuperLink."""

import os
import shutil
import signal
from contextlib import suppress

from fedgraph.deploy.processes import ChildProcess
from fedgraph.deploy.provisioning.folders import CoordinatorFolder
from fedgraph.errors import InputError


class Proxy(ChildProcess):
    def __init__(self, folder: CoordinatorFolder) -> None:
        # Debian installs it outside an ordinary user's PATH.
        path = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"])
        if (nginx := shutil.which("nginx", path=path)) is None:
            raise InputError(
                "nginx is not installed. Install it (Debian's nginx-light, or conda-forge's nginx), or run a "
                "proxy of your own and set start_proxy: false."
            )
        self._pid_file = folder.logs / "nginx.pid"
        # That of an earlier start may now be another program's.
        self._pid_file.unlink(missing_ok=True)
        command = [nginx, "-p", folder.path.absolute(), "-c", folder.proxy_config.name, "-e", "stderr"]
        super().__init__("nginx", command, folder.logs / "nginx.log")

    def reload(self) -> bool:
        """Make it read its certificate again. Transfers go on. False if it has not started yet."""
        with suppress(OSError, ValueError):
            os.kill(int(self._pid_file.read_text()), signal.SIGHUP)
            return True
        return False
