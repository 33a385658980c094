"""`memoryfs model`."""

import click

from memoryfs.base.home import Home
from memoryfs.base.settings import Settings
from memoryfs.base.text import one_line
from memoryfs.search.recall import model_files
from memoryfs.search.recall.model_files import NoModel

from ..client.places import home


@click.command()
def model() -> None:
    """Fetch the model with which recall ranks by meaning.

    The setting recall_model names it. It goes into the Hugging Face hub's usual cache, and a
    running server starts to use it by itself. A model that works is left as it is, without use of
    the network; a corrupt one is fetched again.

    \b
    Example:
      memoryfs model
    """
    name = Settings.load(Home(home()).config).recall_model
    try:
        model_files.check_wanted(name)
        if fault_of(name) and not model_files.is_folder(name):
            _fetch(name)
    except NoModel as cause:
        raise click.ClickException(str(cause)) from None
    if fault := fault_of(name):
        raise click.ClickException(fault)
    click.echo(f"recall ranks by meaning, with {name}")


def fault_of(name: str) -> str:
    """Load the model that the setting names, and say what keeps it from working, if anything."""
    try:
        files = model_files.locate(name)
    except NoModel as cause:
        return str(cause)
    try:
        from memoryfs.search.recall.embedder import Embedder

        Embedder(files.weights, files.tokenizer)
    except Exception as error:  # ONNX Runtime's and tokenizers' errors have no common class.
        return model_files.corrupt(name, error)
    return ""


def _fetch(name: str) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    def download(file: str) -> bool:
        """Fetch one file anew, and say whether the model has it."""
        try:
            hf_hub_download(name, file, cache_dir=model_files.hub_cache(), force_download=True)
        except LocalEntryNotFoundError:  # The hub did not answer.
            raise
        except EntryNotFoundError:
            return False
        return True

    click.echo(f"fetching {name}", err=True)
    try:
        is_whole = download(model_files.TOKENIZER) and any(map(download, model_files.WEIGHTS))
    except Exception as error:  # The hub's library passes on those of its HTTP library.
        cause = one_line(str(error.__cause__ or error), 200)
        raise NoModel(f"cannot fetch {name} ({cause}); until then recall ranks by words") from None
    if not is_whole:
        raise NoModel(f"{name} lacks {model_files.TOKENIZER} or an ONNX file; name another model")
