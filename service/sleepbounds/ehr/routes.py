"""The routes that a site has turned on."""

from typing import Protocol

from sleepbounds.ehr.client import FhirClient
from sleepbounds.ehr.document import DocumentRoute
from sleepbounds.ehr.oru import OruRoute
from sleepbounds.ehr.parcel import Parcel
from sleepbounds.ehr.settings import EhrSettings, Route
from sleepbounds.ehr.transaction import TransactionRoute


class Sender(Protocol):
    def deliver(self, parcel: Parcel) -> str | None:
        """Returns once the destination has it, with where it is if that must be kept. Else EhrError."""


def sender_for(route: Route, settings: EhrSettings, client: FhirClient | None) -> Sender:
    if route is Route.HL7:
        return OruRoute(settings, client)
    assert client, "the settings were checked"
    return TransactionRoute(client) if route is Route.FHIR else DocumentRoute(client)
