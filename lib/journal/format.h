/*
 * Every number that a box stores, which sagabox-format(5) describes. A number is never changed or
 * given again, and its size means nothing: ask the functions below, and do not compare by order.
 * Reading a number that is not here makes the journal fail.
 */
#pragma once

#include <stdbool.h>

enum { BOX_FORMAT = 2 };

/*
 * The version of each kind of packed record. It stands in the column `layout` of the record's row.
 * To change a record, raise its version here, and rewrite the older rows in journal/migrate.c.
 */
enum record_layout {
    LAYOUT_OPTIONS = 2,     /* a queue's settings, and those that a refused input was read with */
    LAYOUT_CHUNK = 1,       /* its head and its entries */
    LAYOUT_INSTANCE = 1,    /* the saved state of a flow's instance */
    LAYOUT_SCRIPT_CALL = 1, /* the command line of a script's instance */
    LAYOUT_DELIVERY = 1,    /* its draft at the destination, or a reply's keys */
    LAYOUT_STAGED = 2,      /* staged messages, which an instance may hold; it ends each block */
    LAYOUT_MAIL = 1,
    LAYOUT_UNDO = 1,
    LAYOUT_STASH = 1,
    LAYOUT_EVENTS = 1,
    LAYOUT_SOURCE = 1,      /* what a source remembers of a file or row */
    LAYOUT_SCRIPT_STEP = 1, /* a script's ledger, its entries and its counts of puts */
    LAYOUT_NAME = 1,        /* the data in every other name space */
};

enum queue_kind {
    QUEUE_SUBSCRIPTION = 0,
    QUEUE_PORT = 1,
    QUEUE_FLOW = 2,
    QUEUE_BUILT_IN = 3,
    QUEUE_KINDS
};

/* The ids of the built-in queues, which have no rows of their own. */
enum queue_id {
    QUEUE_UNROUTED = 1,
    QUEUE_REFUSED = 2,
    QUEUE_SCRIPTS = 3,
    QUEUE_FIRST_DECLARED = 16,
};

enum route_role {
    ROUTE_DELIVER = 0,   /* `key`, if any, orders the deliveries */
    ROUTE_TAP = 1,       /* the same, but the message still needs another route */
    ROUTE_REPLY = 2,     /* `key` finds the instance that waits for the message */
    ROUTE_REPLY_TAG = 3, /* the same, and `filter` is a field whose tag narrows the search */
    ROUTE_ROLES
};

/* A message's format. The enum of value/message.h has the same numbers, and 64 fit in an entry. */
enum body_format {
    BODY_BINARY = 0,
    BODY_TEXT = 1,
    BODY_JSON = 2,
    BODY_XML = 3,
    BODY_FORMATS,
};

/* The flags of a message's entry in its chunk. The bits from 4096 up are free. */
enum entry_flag {
    ENTRY_FORMAT_LOW = 3, /* the format's lowest two bits */
    ENTRY_HAS_CAUSE = 4,
    ENTRY_HAS_KEY = 8,
    ENTRY_HAS_PROPS = 16,
    ENTRY_FORMAT_HIGH = 480, /* its next four */
    ENTRY_WAS_LINE = 512,
    ENTRY_HAS_ASKER = 1024,
    ENTRY_HAS_QUESTION = 2048,
    ENTRY_FLAGS = ENTRY_FORMAT_LOW | ENTRY_HAS_CAUSE | ENTRY_HAS_KEY | ENTRY_HAS_PROPS |
                  ENTRY_FORMAT_HIGH | ENTRY_WAS_LINE | ENTRY_HAS_ASKER | ENTRY_HAS_QUESTION
};

enum work_status {
    WORK_READY = 0,    /* `due` is 0, and its column holds the work's rank */
    WORK_RETRYING = 1, /* until `due` */
    WORK_WAITING = 2,  /* until `due`, or an instance until it has mail */
    WORK_RUNNING = 3,  /* claimed by `owner` */
    WORK_LEASED = 4,   /* sent down a pipe; it lapses once `owner` has ended and `due` has come */
    WORK_BLOCKED = 5,  /* behind older work with its key */
    WORK_PARKED = 6,   /* unrouted, or a reply that nobody waits for; a reply until `due` */
    WORK_MAILED = 7,   /* a reply in an instance's mail */
    WORK_STALLED = 8,  /* its command could not be started; the next run tries again */
    WORK_SUSPENDED = 9,
    WORK_INTERRUPTED = 10,
    WORK_COMPLETED = 11,
    WORK_COMPENSATED = 12,
    WORK_TERMINATED = 13,
    WORK_GATHERED = 14, /* a member of the batch whose id is `due` */
};

/* How many there are, for arrays and loops. */
#define WORK_STATUSES (WORK_GATHERED + 1)

/* Whether a run will take such work with no person's help, now or when it is due. */
static inline bool work_is_pending(enum work_status status)
{
    return status == WORK_READY || status == WORK_RETRYING || status == WORK_WAITING;
}

/* Whether such work has stopped short of its end, and may need a person. */
static inline bool work_is_stuck(enum work_status status)
{
    return status == WORK_STALLED || status == WORK_SUSPENDED || status == WORK_INTERRUPTED;
}

static inline bool work_has_ended(enum work_status status)
{
    return status == WORK_COMPLETED || status == WORK_COMPENSATED || status == WORK_TERMINATED;
}

enum work_flag {
    WORK_INSTANCE = 1,
    WORK_REPLY = 2,             /* it only answers a `receive`, and starts no instance */
    WORK_UNMATCHED = 4,         /* its filter or key faulted, so it has yet to be routed */
    WORK_DOUBT = 8,             /* an attempt's outcome is unknown */
    WORK_BACKUP = 16,           /* it has moved on to the port's backup destination */
    WORK_ORPHANED = 32,         /* its runner died */
    WORK_SPENT = 64,            /* an instance that has undone work: it can only be restarted */
    WORK_CONFLICT = 128,        /* refused, since its key came before with another body */
    WORK_AWAITS_PORT = 512,     /* an instance that waits for a delivery */
    WORK_COMPENSATE = 2048,     /* compensate(1) asks an instance to begin undoing */
    WORK_WITH_DOUBT = 4096,     /* compensate --in-doubt */
    WORK_WITH_FORCE = 8192,     /* compensate --force */
    WORK_RESTORED = 16384,      /* it may have gone further in the box that was backed up */
    WORK_LENT = 32768,          /* a reply that is lent to a wait; see journal/mail.h */
    WORK_EXPIRES = 524288,      /* it expires, at a time given by the head of its chunk */
    WORK_UPGRADED = 1048576,    /* an instance that began in format 1 */
    WORK_LENIENT = 2097152,     /* such an instance has been suspended for an expression */
    WORK_FAULT_SHOWN = 4194304, /* and it has not finished a statement since */
    WORK_BATCH = 16777216,      /* a delivery that stands for the messages that it gathered */
    WORK_ASKED = 268435456,     /* a delivery for a flow's `ask` */
    WORK_PAUSED = 65536,        /* an instance that a person has paused */
    WORK_FLAGS = WORK_EXPIRES | WORK_PAUSED | WORK_ASKED | WORK_BATCH | WORK_UPGRADED |
                 WORK_LENIENT | WORK_FAULT_SHOWN | WORK_INSTANCE | WORK_REPLY | WORK_LENT |
                 WORK_UNMATCHED | WORK_DOUBT | WORK_BACKUP | WORK_ORPHANED | WORK_SPENT |
                 WORK_CONFLICT | WORK_AWAITS_PORT | WORK_COMPENSATE | WORK_WITH_DOUBT |
                 WORK_WITH_FORCE | WORK_RESTORED
};

/* What becomes of a batch's members, in the record of an unfinished change. */
enum member_fate {
    MEMBERS_JOINED = 0, /* the batch has its body; each member's trail is to say so */
    MEMBERS_FREED = 1,  /* the batch ended with no body, so they are ready again */
    MEMBERS_DELIVERED = 2,
    MEMBERS_DISCARDED = 3,
    MEMBERS_IN_DOUBT = 4, /* the batch was discarded, but may have arrived */
    MEMBER_FATES
};

/* What kind of trouble a work's `reason` tells of. Code decides by this, and never by the words. */
enum cause {
    CAUSE_NONE = 0,        /* there is no reason */
    CAUSE_OTHER = 1,       /* the reason says all, and nothing decides by it */
    CAUSE_BAD_MESSAGE = 2, /* the message itself is at fault, so trying it again cannot help */
    CAUSE_UNAVAILABLE = 3, /* the other side could not be reached */
    CAUSE_IN_DOUBT = 4,    /* an attempt may or may not have had its effect */
    CAUSE_CHANGED = 5,     /* a committed step of a script came back as other work */
    CAUSES
};

enum mail_kind {
    MAIL_REPLY = 0,     /* data: the key that it came on */
    MAIL_ACK = 1,       /* data: the destination's response */
    MAIL_NACK = 2,      /* data: the reason */
    MAIL_DOUBT = 3,     /* data: the reason */
    MAIL_WITHDRAWN = 4, /* the delivery was never sent */
    MAIL_RESPONSE = 5,  /* an ACK; data: the response's properties, packed, and then its body */
    MAIL_REFUSAL = 6,   /* a NACK; data: the reason, packed, and then such a response */
};

#define MAIL_KINDS (MAIL_REFUSAL + 1)

/* The numbers of scopes, and the `seq` of undo records, come from one counter in each instance. */
enum undo_scope {
    UNDO_OUTSIDE = 0, /* the parent of the outermost scope */
    UNDO_ROOT = 1,    /* the outermost scope */
    UNDO_DOUBT = 2,   /* the parent of steps that are in doubt */
    UNDO_FIRST_FREE = 3,
};

enum name_space {
    NAME_PUT_KEY = 1,      /* only in format 1, for what the table put_key now holds */
    NAME_SOURCE = 2,       /* a file or row that is in the box, but may still be in its source */
    NAME_WAIT = 3,         /* a correlation key -> an instance that waits on it; seq: its ticket */
    NAME_PARKED = 4,       /* a correlation key -> a reply that nobody has taken */
    NAME_PORT_LINE = 5,    /* a port -> the queue of a flow that declares it; data: the settings */
    NAME_SCRIPT = 6,       /* a script's name -> its instance */
    NAME_SCRIPT_STEP = 7,  /* what a script has done, so that it is not done again */
    NAME_REPORTED = 8,     /* what poison-check --new has shown */
    NAME_BLOB = 9,         /* a blob -> the first message whose body it holds */
    NAME_CAUSE = 10,       /* neighbouring refs -> a chunk that one of them published */
    NAME_SENT = 11,        /* an instance's scope -> a delivery that it made, for delivered() */
    NAME_CALLED = 12,      /* a version of a flow that has been called, and so may be waiting */
    NAME_PACE = 13,        /* the rates, holds, places and lines of loop/admission.h and gate.h */
    NAME_PIN = 14,         /* a message -> work that needs it, besides its own */
    NAME_SETTING = 15,     /* what holds for the whole box, such as its retention */
    NAME_UPKEEP = 16,      /* how far purging has come, and what it waits for */
    NAME_HOME = 17,        /* some files -> their queue or script; seq and data: a host with them */
    NAME_CONFLICT = 18,    /* a digest -> its message, whose key came with another body */
    NAME_DECLINED = 19,    /* a wait -> each reply that its `where` has turned down */
    NAME_BOOKMARK = 20,    /* as NAME_WAIT; data: how far it has declined the parked replies */
    NAME_CONTEST = 21,     /* a lent reply -> each instance whose time-out waits for its fate */
    NAME_SUCCESS = 22,     /* a recurring job -> its last run that completed; seq: its start */
    NAME_FAILED_STEP = 23, /* "failed" -> a script that went past a step; seq: its scope */
    NAME_SEQUENCE = 24,    /* a sequence -> who has reserved a number; seq: that number */
    NAME_ANSWER = 25,      /* neighbouring questions -> a chunk that answers one of them */
    NAME_HALT = 26,        /* "halt" or "pause" -> an instance; data: how or why, and an owner */
    NAME_TERM = 27,        /* a key or a property, with its value -> a chunk that has it */
};

/* What a person asks of an instance that is running. */
enum halt_kind {
    HALT_CANCELLED = 0, /* it is to go on after all */
    HALT_AFTER_STEP = 1,
    HALT_AT_ONCE = 2, /* its commands are to be stopped */
    HALT_KINDS
};

/* Why a flow's instance was paused. */
enum pause_purpose {
    PAUSE_TO_STAY = 0, /* a person has asked for just that */
    PAUSE_TO_TERMINATE = 1,
    PAUSE_TO_COMPENSATE = 2,
    PAUSE_PURPOSES
};

/* A change that takes several commits. Its record is in NAME_UPKEEP. */
enum unfinished_kind {
    UNFINISHED_PUT = 0,
    UNFINISHED_ADOPTION = 1,
    UNFINISHED_FROM_START = 2,
    UNFINISHED_ORDER = 3,
    UNFINISHED_MEMBERS = 4, /* of the batch whose id is `first`; `end` is their member_fate */
    UNFINISHED_BACKLOG = 5,
};

enum event_kind {
    /* Messages and deliveries. */
    EVENT_DELIVERED = 0,
    EVENT_FAILED = 1,
    EVENT_UNAVAILABLE = 2,
    EVENT_UNKNOWN = 3,
    EVENT_ORPHANED = 4,
    EVENT_BACKUP = 5,
    EVENT_NACKED = 6,
    EVENT_WITHDRAWN = 7,
    EVENT_LEASED = 8,
    EVENT_RELEASED = 9,
    EVENT_ADOPTED = 10,
    EVENT_SUSPENDED = 11,
    /* Instances. */
    EVENT_STARTED = 12,
    EVENT_STEP = 13,
    EVENT_SENT = 14,
    EVENT_PUBLISHED = 15,
    EVENT_WAITING = 16,
    EVENT_RECEIVED = 17,
    EVENT_COMMITTED = 18,
    EVENT_ROLLED_BACK = 19,
    EVENT_FAULT = 20,
    EVENT_CAUGHT = 21,
    EVENT_IN_DOUBT = 22,
    EVENT_UNDONE = 23,
    EVENT_HOLD = 24,
    EVENT_LOG = 25,
    EVENT_INTERRUPTED = 26,
    EVENT_COMPLETED = 27,
    EVENT_COMPENSATED = 28,
    EVENT_TERMINATED = 29,
    /* What people did. */
    EVENT_RESUMED = 30,
    EVENT_SKIPPED = 31,
    EVENT_RESTARTED = 32,
    EVENT_REPLACED = 33,
    EVENT_DISCARDED = 34,
    EVENT_COMPENSATE = 35,
    EVENT_RESENT = 36,
    EVENT_EXPORTED = 37,
    /* What people did to queues and to the box. */
    EVENT_PAUSED = 38,
    EVENT_UNPAUSED = 39,
    EVENT_DROPPED = 40,
    EVENT_RETAINED = 41,
    EVENT_PURGED = 42,
    EVENT_RESTORED = 43,
    /* Where else messages went. */
    EVENT_RETURNED = 44, /* its queue gave it back, and counts as never having had it */
    EVENT_JOINED = 45,   /* it became part of other work */
    EVENT_GATHERED = 46, /* a run of messages became part of this work */
    /* Questions. */
    EVENT_REPLIED = 47,
    /* New versions. */
    EVENT_MIGRATED = 48,
    EVENT_EXPIRED = 49, /* it was settled without being delivered */
    EVENT_ERASED = 50,  /* in the history of the box */
};

#define EVENT_KINDS (EVENT_ERASED + 1)

/* The identities of a queue's settings, for the `id` of their option_rows. */
enum setting_id {
    SETTING_NONE = 0, /* it sets nothing, and shows that a flow has declared the port */
    SETTING_TYPE = 1,
    SETTING_WHERE = 2,
    SETTING_TAP = 3,
    SETTING_ORDER_BY = 4,
    SETTING_ORDERED = 5,
    SETTING_RETRY = 6,
    SETTING_RETRY_DELAY = 7,
    SETTING_RETRY_FOR = 8,
    SETTING_TIMEOUT = 9,
    SETTING_ONCE = 10,
    SETTING_TO = 11,
    SETTING_BACKUP = 12,
    SETTING_MAP = 13,
    SETTING_OVERWRITE = 14,
    SETTING_ENVELOPES = 15,
    SETTING_RATE = 16,
    SETTING_SQL = 17,
    SETTING_HEADER = 18,
    SETTING_BATCH = 19,
    SETTING_MEMBER = 20,
    SETTING_TO_DIRECTORY = 21,
    SETTING_BACKUP_DIRECTORY = 22,
    SETTING_UNAVAILABLE_ON = 23,
    SETTING_UNKNOWN_ON = 24,
    SETTING_GATHER = 25,
    SETTING_THROUGH = 26,
    SETTING_THROUGH_DIRECTORY = 27,
    SETTING_REQUIRE = 28,
    SETTING_AT = 29,
    SETTING_WINDOW = 30,
    SETTING_METHOD = 31,
    SETTING_TLS_CERT = 32,
    SETTING_TLS_KEY = 33,
    SETTING_TOKEN_COMMAND = 34,
    SETTING_TOKEN_DIRECTORY = 35,
    SETTING_ACCEPT_IF = 36,
    SETTING_IN_PLACE = 37,
    SETTING_CONCURRENCY = 38,
    SETTING_MAX_INSTANCES = 39,
    SETTING_PROMOTE = 40,
    SETTING_IDS
};

/* The same for the options that an input was read with. */
enum reading_id {
    READING_TYPE = 101,
    READING_PROP = 102,
    READING_KEY = 103,
    READING_FORMAT = 104,
    READING_PORT = 105,
    READING_DELAY = 106,
    READING_UNPACK = 107,
    READING_MEMBER = 108,
    READING_THROUGH = 109,
    READING_ENCODING = 110,
    READING_SPLIT = 111,
    READING_SEPARATOR = 112,
    READING_HEADER_LINE = 113,
    READING_DECIMAL_COMMA = 114,
    READING_ENVELOPES = 115,
    READING_XSD = 116,
    READING_REQUIRE = 117,
    READING_PROMOTE = 118,
    READING_TYPE_FROM = 119,
    READING_KEY_FROM = 120,
    READING_MAP = 121,
    READING_STRICT = 122,
    READING_ORIGIN_PATH = 123,
    READING_ORIGIN_MEMBER = 124,
    READING_ORIGIN_DIRECTORY = 125,
    READING_ORIGIN_RECORD = 126,
    READING_COLUMNS = 127,
    READING_RAGGED = 128,
    READING_TIMEOUT = 129,
    READING_UNAVAILABLE_ON = 130,
    READING_UNKNOWN_ON = 131,
    READING_PRIORITY = 132,
    READING_EXPIRES = 133,
    READING_IDS
};

/* The enums below are stored inside the saved state of a flow's or a script's instance. */

enum thread_frame_kind {
    FRAME_FLOW = 0, /* the instance's own flow, or one that `statement` calls */
    FRAME_SCOPE = 1,
    FRAME_LOOP = 2,   /* a `for` */
    FRAME_FORK = 3,   /* a `parallel` or `for -j`, whose branches are the thread's children */
    FRAME_PASS = 4,   /* one pass of a `for -j` */
    FRAME_UNWIND = 5, /* choosing the next record to undo */
    FRAME_UNDO = 6,   /* running the compensation of the record that the frame below has chosen */
};

/* What an instance does after it has unwound, which is to undo its committed scopes. */
enum sequel {
    SEQUEL_NEXT = 0,        /* the statement after `statement`, a `compensate` */
    SEQUEL_RECORD = 1,      /* the frame below has undone its record, by its children */
    SEQUEL_CATCH = 2,       /* the block `statement` */
    SEQUEL_SUSPENDED = 3,   /* nothing caught the fault */
    SEQUEL_COMPENSATED = 4, /* it was compensate(1) */
};

enum thread_state {
    THREAD_READY = 0,
    THREAD_STEPPING = 1, /* an attempt at its step is recorded */
    THREAD_RETRYING = 2, /* until `due` */
    THREAD_WAITING = 3,  /* for a reply, or until `due` */
    THREAD_SENDING = 4,  /* for the outcomes of `sends` */
    THREAD_JOINING = 5,  /* for its children */
    THREAD_DONE = 6,
};

enum fault_kind {
    FAULT_NONE = 0,
    FAULT_ERROR = 1,
    FAULT_SUSPEND = 2,
    FAULT_TERMINATE = 3,
};

enum outgoing_kind {
    OUTGOING_SEND = 0,
    OUTGOING_ACKED = 1,
    OUTGOING_PUBLISH = 2,
    OUTGOING_STAGED = 3,
    OUTGOING_SQL = 4,
    OUTGOING_READ = 5, /* no statement, but the mark of a scope that has read */
    OUTGOING_REPLY = 6,
};

enum entry_state {
    ENTRY_OPEN = 0,    /* `owner` runs it, or died doing so */
    ENTRY_STOPPED = 1, /* it has not committed, and may be run again */
    ENTRY_DOUBT = 2,   /* the same, but it may have happened */
    ENTRY_COMMITTED = 3,
};

/* What a person has said of a script's committed scope that came back as other work. */
enum entry_ruling {
    RULING_NONE = 0,
    RULING_REDO = 1,
    RULING_ACCEPT = 2,
};

/* What a flow's variable holds. */
enum datum_kind {
    DATUM_NULL = 0,
    DATUM_VALUE = 1,    /* the result of an expression */
    DATUM_OUTPUT = 2,   /* a body that is not in the box, such as a step's output */
    DATUM_STORED = 3,   /* a message in the box */
    DATUM_RESPONSE = 4, /* an output whose properties are packed before its body */
};

/* The kind of such a value. The enum of expr/value.h has the same numbers. */
enum stored_value {
    STORED_NULL = 0,
    STORED_BOOL = 1,
    STORED_NUMBER = 2,
    STORED_TEXT = 3,
    STORED_ARRAY = 4,
    STORED_OBJECT = 5,
    STORED_ELEMENT = 6,
    STORED_ELEMENTS = 7,
    STORED_DURATION = 8,
};
