"""A server whose questions wait for the model, however busy the machine is."""

# The model runs at a low priority. After a few seconds a question would be answered without it.
PATIENT = """
import sys
if sys.orig_argv[2:4] == ["-m", "memoryfs"]:
    from memoryfs.search.recall import recall
    recall._PATIENCE_SECONDS *= 12
    recall._EMBEDDING_SECONDS *= 30
"""


def patient(mount):
    """Give the mount, whose next server is patient. A hook waits no longer than before."""
    folder = mount.scratch / "patience"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(PATIENT)
    paths = [str(folder), mount.env.get("PYTHONPATH")]
    mount.env["PYTHONPATH"] = ":".join(filter(None, paths))
    return mount
