"""`sleepbounds submit`."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from sleepbounds.analysis import Basis
from sleepbounds.cli import complain
from sleepbounds.cli.folder_inputs import filings_of
from sleepbounds.cli.inputs import Inputs, files_argument, read_whole, unknown_labels_warning
from sleepbounds.cli.options import (
    analysis_options,
    details_from,
    details_options,
    format_option,
    options_as_text,
    output_option,
    pattern_option,
)
from sleepbounds.cli.remote import Analysed, Remote, ServiceError, fhir_base
from sleepbounds.cli.render.output import printable, write_all
from sleepbounds.cli.render.result_table import result_text
from sleepbounds.errors import InputError, SettingsError
from sleepbounds.fhir import submission_bundle
from sleepbounds.fhir.elements import FHIR_JSON
from sleepbounds.ingest.basis import load_basis
from sleepbounds.ingest.filing import Filing
from sleepbounds.ingest.payload import Payload
from sleepbounds.ingest.reading import NO_DETAILS
from sleepbounds.ingest.sources import HL7_V2, check_size, media_type_of, naming
from sleepbounds.settings import load, variable

_WRITERS: dict[str, Callable[[Remote, Analysed], bytes]] = {
    "table": lambda remote, analysed: result_text(remote.result_of(analysed)).encode() + b"\n",
    "fhir": lambda _remote, analysed: analysed.bundle + b"\n",
}


class ClientSettings(msgspec.Struct, frozen=True):
    token: str = ""


@click.command()
@files_argument
@click.option("--to", "url", required=True, metavar="URL", help="The service, as https://sleep.example.")
@click.option("--token-file", type=click.Path(path_type=Path), help="In place of SLEEPBOUNDS_TOKEN.")
@click.option("--plaintext-host", multiple=True, metavar="HOST", help="Allow plain HTTP to this host.")
@click.option(
    "--wait", type=click.FloatRange(0), default=600, show_default=True, help="Seconds for a result."
)
@format_option(*_WRITERS)
@output_option
@analysis_options
@details_options
@pattern_option
def submit(files: tuple[Path, ...], url: str, output_format: str, output: Path | None, **given: Any) -> None:
    """Send the studies in FILES, or in folders, to a running service, and print the results.

    A FHIR Bundle goes as it is, and any other file is converted. The token is read from
    SLEEPBOUNDS_TOKEN or --token-file: an argument would show in the list of processes.
    """
    base, inputs = fhir_base(url, given["plaintext_host"]), Inputs([])
    # The service checks the options, since it may have rules that are unknown here.
    options = [(name, value) for name, values in options_as_text(given).items() for value in values]
    with closing(Remote(base, _token(given["token_file"]), given["wait"])) as remote:
        filings = filings_of(files, details_from(given), given["name_pattern"], inputs.refuse)
        results = _results(filings, inputs, partial(remote.analyze, options=options))
        write_all((_WRITERS[output_format](remote, each) for each in results), output, files)
    inputs.finish()


def _results(
    filings: Iterator[Filing], inputs: Inputs, analyze: Callable[[Payload], Analysed]
) -> Iterator[Analysed]:
    basis = load_basis()
    for filing in filings:
        try:
            result = _send(filing, basis, analyze)
        except ServiceError:
            raise
        except InputError as error:
            inputs.refuse(error)
        else:
            stored = f"stored as DiagnosticReport/{result.report_id} ({result.status})"
            click.echo(printable(f"{filing.source.place}: {stored}"), err=True)
            yield result


def _send(filing: Filing, basis: Basis, analyze: Callable[[Payload], Analysed]) -> Analysed:
    """A Bundle that needs no conversion is sent unparsed, since the service may know codes that we do not."""
    source = filing.source
    media_type = media_type_of(source)
    if media_type and media_type != HL7_V2 and filing.details == NO_DETAILS and not filing.claims:
        with naming(source.place):
            check_size(len(source.data))
            return analyze(Payload(source.data, media_type))
    study = filing.read(basis)
    if warning := unknown_labels_warning(study, source):
        complain(warning)

    def as_fhir(payload: Payload) -> Analysed:
        if payload.media_type == HL7_V2:  # HTTP takes FHIR only
            payload = Payload(msgspec.json.encode(submission_bundle(study)), FHIR_JSON)
        return analyze(payload)

    return filing.send(study, basis, as_fhir)


def _token(path: Path | None) -> str:
    place = str(path) if path else variable("token")
    content = read_whole(path) if path else load(ClientSettings).token.encode(errors="replace")
    token = content.decode(json.detect_encoding(content), "replace").strip()
    if not token and not path:
        raise SettingsError("set it to a token from `sleepbounds token create`, or give --token-file", place)
    if not re.fullmatch(r"[A-Za-z0-9._~+/=-]+", token):
        raise SettingsError("expected a token alone, on one line", place)
    return token
