"""Every stated limit. docs/promises.md lists them for users."""

KIB = 1024
MIB = 1024 * KIB

MESSAGE_BYTES = 32 * MIB
RECIPIENTS = 1000
HEADER_BYTES = 128 * KIB  # as a writer gives them
STORED_HEADER_BYTES = 512 * KIB  # encoded, and with every recipient's domain
FIELD_CHARACTERS = 1000
MIME_DEPTH = 32
MIME_PARTS = 1000
PARSED_BYTES = 64 * MIB  # of a file that another program delivered; `raw` has all of it
NOTE_BYTES = 4 * MIB
QUERY_SECONDS = 30
QUESTION_BYTES = MIB
RECALL_HITS = 100
RECALLED_BYTES = 256 * KIB  # of one text; half from its start and half from its end
TAG_BYTES = 100
TAGS_PER_MESSAGE = 100
TAGS_PER_BOX = 10_000
FOLDER_BYTES = 1024 * MIB  # drafts/, scratch files and current notes, each
FOLDER_FILES = 10_000
FOLDER_DEPTH = 32
PATH_BYTES = 1024
OPEN_HANDLES = 8192
COMMAND_BYTES = 64 * KIB
NOTICES = 50
STALLED_SECONDS = 600  # how long mail may be unread before its box counts as stalled
ERROR_LINES = 100
LOG_BYTES = MIB
UNSYNCED_MESSAGES = 1000
REASON_CHARACTERS = 1000  # for a halt
RESERVATIONS = 1000  # of one session
WHY_CHARACTERS = 200  # for a reservation
EDITED_PATHS = 1000  # that are checked in one tool call
RECENT_EDITS = 10_000  # files whose editors are remembered
WORKTREES = 100  # that one session is remembered to have entered
