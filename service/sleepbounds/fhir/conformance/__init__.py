"""The conformance resources, made from the code's own vocabulary so that they cannot fall behind it."""

from sleepbounds.fhir.conformance.operations import operation_definitions
from sleepbounds.fhir.conformance.profiles import profiles
from sleepbounds.fhir.conformance.terminology import code_system, value_sets
from sleepbounds.fhir.elements import Json
from sleepbounds.rules import RuleBook

CONFORMANCE_TYPES = ("CodeSystem", "OperationDefinition", "StructureDefinition", "ValueSet")

__all__ = ["CONFORMANCE_TYPES", "conformance_resources"]


def conformance_resources(resource_type: str, rules: RuleBook) -> list[Json]:
    match resource_type:
        case "CodeSystem":
            return [code_system(rules)]
        case "ValueSet":
            return value_sets(rules)
        case "StructureDefinition":
            return profiles()
        case _:
            return operation_definitions()
