"""Holds a stage against every validator that usd-core ships."""

from pxr import Usd, UsdValidation


def validation_errors(path):
    """Each error and warning that the validators find in the stage at `path`; empty if it is sound."""
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert validators, "usd-core has no validators, so nothing would be checked"
    errors = UsdValidation.ValidationContext(validators).Validate(Usd.Stage.Open(str(path)))
    return [f"{error.GetIdentifier()}: {error.GetMessage()}" for error in errors]
