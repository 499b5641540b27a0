"""`fedgraph federation`: the commands of real sites and their coordinator."""

from typer import Typer

from fedgraph.cli.federation import provisioning, running, status, verify_log

group = Typer(help="Train across real sites, each of which keeps its own data.", no_args_is_help=True)
group.command("init")(provisioning.init)
group.command("serve")(running.serve)
group.command("join")(running.join)
group.command("status")(status.command)
group.command("add-site")(provisioning.add_site)
group.command("renew")(provisioning.renew)
group.command("verify-log")(verify_log.command)
