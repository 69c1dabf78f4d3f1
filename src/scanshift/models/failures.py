"""Errors of the hub, timm, transformers and torch, reworded to name their cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from scanshift.base.errors import InputError
from scanshift.study.presets import without_hub_prefix

MAX_DETAIL = 600  # characters of a library's own message


class LoadError(ValueError):
    """A cause that is known, worded to follow "The network cannot be loaded:"."""


def brief(error: Exception) -> str:
    """The start of its message, on one line and without a full stop."""
    return " ".join(str(error).split())[:300].rstrip(".")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _hub_cause(error: Exception, name: str) -> str | None:
    from huggingface_hub import errors

    page = f"https://huggingface.co/{without_hub_prefix(name).partition('@')[0]}"
    log_in = "run `hf auth login` on this machine, or set HF_TOKEN"
    by_hand = "Or download it elsewhere, and give the folder or file as `weights`."
    # From the innermost error outwards: the hub reports a refusal as a file that is missing from its cache.
    for cause in reversed(list(_causes(error))):
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, errors.GatedRepoError):
            return (
                f"its repository is gated. Ask for access at {page}, and once it is granted, {log_in}. "
                f"A fine-grained token must allow reading gated repositories. {by_hand}"
            )
        if isinstance(cause, errors.RevisionNotFoundError):
            return f"{page} has no such revision."
        if isinstance(cause, errors.RepositoryNotFoundError):
            return f"no such file or folder exists, and the hub shows no {page}. If it is private, {log_in}."
        if status in (401, 403):
            return f"the hub refused it (HTTP {status}). Ask for access at {page}, and then {log_in}. {by_hand}"
    if any(isinstance(cause, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled) for cause in _causes(error)):
        return (
            "no such file or folder exists, the hub cannot be reached, and its cache has no copy. "
            f"Check the connection and HF_HUB_OFFLINE. {by_hand}"
        )
    return None


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever goes wrong while the network `name` is loaded or tried into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except LoadError as error:
        raise InputError(f"The network '{name}' cannot be loaded: {error}") from error
    except Exception as error:  # the hub, timm, transformers and torch each have error types of their own
        cause = _hub_cause(error, name) or f"{type(error).__name__}: {str(error)[:MAX_DETAIL]}"
        raise InputError(f"The network '{name}' cannot be loaded: {cause}") from error
