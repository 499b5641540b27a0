"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Dataset = Annotated[
    str | None, Option(help="demo, mmasd, irds, kinder-gator, nw-ucla, ntu60, ntu120 or folder.")
]
Data = Annotated[Path | None, Option(help="The download, or the folder of your recordings.")]
Layout = Annotated[str | None, Option(help="A joint layout's name, or a layout file.")]
ClientsBy = Annotated[
    str | None,
    Option(help="site, theme, subject, setup, camera, subject-setup, subject-camera, iid or dirichlet."),
]
Clients = Annotated[int | None, Option(help="The number of clients, for iid and dirichlet.")]
Split = Annotated[str | None, Option(help="subject, random, xsub, xview or xsetup.")]
Seed = Annotated[int | None, Option(help="The seed of every random choice.")]
Config = Annotated[str | None, Option(help="A recipe's name, or a YAML file.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any config key. May be repeated.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Model = Annotated[str | None, Option(help="stgat, freqmixformer, tcn, rom, linear or package.module:Class.")]
Size = Annotated[str | None, Option(help="tiny, small or paper.")]
Rounds = Annotated[int | None, Option(help="The number of federated rounds.")]
BatchSize = Annotated[int | None, Option(help="Clips per training step.")]
Device = Annotated[str | None, Option(help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[str | None, Option(help="fp32, bf16, or on a GPU tf32.")]
Backend = Annotated[str | None, Option(help="auto, fused or reference.")]
Workers = Annotated[
    int | None, Option(help="Local processes that share the clients. By default, as many as help.")
]
Threads = Annotated[int | None, Option(help="CPU threads per worker.")]

Method = Annotated[
    str | None,
    Option(
        help="local, centralized, fedavg, fedprox, moon, scaffold, fednova, fedavgm, fedadam, fedyogi, "
        "fedbn, fedper, fedrep, fedap, apfl, ditto, perfedavg, ifca, fedclar, cf-stgat, or "
        "package.module:Class."
    ),
]
Out = Annotated[Path | None, Option(help="The folder to write. By default, a new one in runs/.")]
Resume = Annotated[bool, Option("--resume", help="Continue the run in --out from its last finished round.")]
RealNames = Annotated[bool, Option("--real-names", help="Show subjects' ids, not pseudonyms.")]
