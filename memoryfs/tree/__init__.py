"""The files and folders of the mount, as small nodes named in tables.

A `Node` (node.py) is one file, folder or link, and opening a file gives a `Handle`. `fuse/` turns
each request of the kernel into a call on one of them. What a class does not implement is refused.
To refuse something yourself, raise `Refusal` with an errno; inside `reporting`, its cause also
goes to the box's `errors` file. Nodes hold no rules about mail: they call the parts in `Services`.

Adding to the tree
------------------
A folder with fixed names has tables that map each name to a function that makes its node. This
line in `BoxRoot.listed` (box.py) would give every box a read-only file:

    "name": lambda folder: Snapshot(lambda: folder.box.name),

Names in `unlisted` can be opened but are not shown by `ls`. A file whose read blocks or hands mail
over belongs in `one_for_each_reader`. Choose what to build on by what the new thing does:

    text that the server makes      `Snapshot` in generated.py
    a read that waits or consumes   `Reader` and `Waiting` in readers.py
    a request and then its reply    `Exchange` in exchange.py, as in hooks.py and outbox.py
    a folder of messages            `MessageFolder` in messages.py, as in groupings.py
    a folder of other names         `BoxFolder` in folders.py, with `lookup` and `entries`
    ordinary writable files         `Area` in disk.py, as in memory.py and note.py
    a verb of `ctl`                 a `Verb` in box_verbs.py (in root.py for `.ctl`)

The order of calls
------------------
Looking up a name calls the folder's `settle` (wait until it is up to date) and `lookup`, then the
node's `refresh` (make the content) and `check` (set the attributes). `stat` on a name that the
kernel has cached calls only `check`. After `open` come `read` and `write`, `flush` at every close,
and `release` once. All of them run in one trio thread, so long work must give way (`TimeSlice`).

What the kernel demands
-----------------------
- One object is one inode. Make a node through `Services.keep` so that the next lookup gives the
  same one, or, if there is one for each message, number it by its row (inode_numbers.py).
- Cached names and attributes are never invalidated. Set `has_lasting_name` and
  `has_lasting_attributes` only if stale ones can do no harm.
- Some programs read no further than the reported size, so it must be true or an upper bound.
- `release` comes after `close` has returned, so its errors reach nobody. Refuse at open or write.
"""
