#include "intake/options.h"

#include "journal/format.h"

#define FIELD(name) offsetof(struct intake_options, name)

const struct option_row intake_option_rows[] = {
    {"type", 't', OPTION_TEXT, FIELD(type), "TYPE", "the messages' type (default: message)",
     READING_TYPE},
    {"prop", 'p', OPTION_LIST, FIELD(props), "NAME=VALUE", "give them a property", READING_PROP},
    {"key", 'k', OPTION_TEXT, FIELD(key), "KEY", "drop a repeat of this key", READING_KEY},
    {"format", 0, OPTION_TEXT, FIELD(format), "FORMAT", "insist on json, xml, text or binary",
     READING_FORMAT},
    {"port", 0, OPTION_TEXT, FIELD(port), "PORT", "address this port alone", READING_PORT},
    {"delay", 0, OPTION_DURATION, FIELD(delay), "D", "not due until then", READING_DELAY},
    {"unpack", 0, OPTION_FLAG, FIELD(unpack), NULL, "read archives and compressed files",
     READING_UNPACK},
    {"member", 0, OPTION_LIST, FIELD(members), "GLOB", "take only these members", READING_MEMBER},
    {"through", 0, OPTION_TEXT, FIELD(through), "CMD", "pass each input through a shell command",
     READING_THROUGH},
    {"encoding", 0, OPTION_TEXT, FIELD(encoding), "NAME", "convert from this encoding to UTF-8",
     READING_ENCODING},
    {"split", 0, OPTION_TEXT, FIELD(split), "HOW", "lines json csv table xml:NAME auto[,xml:NAME]",
     READING_SPLIT},
    {"separator", 0, OPTION_TEXT, FIELD(separator), "CHAR", "CSV: what stands between fields",
     READING_SEPARATOR},
    {"header-line", 0, OPTION_POSITIVE, FIELD(header_line), "N", "CSV: the line with the names",
     READING_HEADER_LINE},
    {"decimal-comma", 0, OPTION_FLAG, FIELD(decimal_comma), NULL, "CSV: read 1.234,50 as 1234.50",
     READING_DECIMAL_COMMA},
    {"envelopes", 0, OPTION_FLAG, FIELD(envelopes), NULL, "read envelopes, and settle receipts",
     READING_ENVELOPES},
    {"xsd", 0, OPTION_TEXT, FIELD(xsd), "FILE", "suspend a message unless it fits this schema",
     READING_XSD},
    {"require", 0, OPTION_LIST, FIELD(requires), "EXPR", "suspend a message unless this is true",
     READING_REQUIRE},
    {"promote", 0, OPTION_LIST, FIELD(promotes), "NAME=EXPR", "take a property from the content",
     READING_PROMOTE},
    {"type-from", 0, OPTION_TEXT, FIELD(type_from), "EXPR", "take the type from the content",
     READING_TYPE_FROM},
    {"key-from", 0, OPTION_TEXT, FIELD(key_from), "EXPR", "take the key from the content",
     READING_KEY_FROM},
    {"map", 0, OPTION_TEXT, FIELD(map), "EXPR", "store this value instead", READING_MAP},
    {"strict", 0, OPTION_FLAG, FIELD(strict), NULL, "one bad record suspends the whole input",
     READING_STRICT},
    {0},
};

#define ORIGIN(name) offsetof(struct rereading, name)

/* No command line has these rows. They are only packed along with the options. */
static const struct option_row origin_rows[] = {
    {"origin-path", 0, OPTION_TEXT, ORIGIN(path), NULL, NULL, READING_ORIGIN_PATH},
    {"origin-member", 0, OPTION_TEXT, ORIGIN(member), NULL, NULL, READING_ORIGIN_MEMBER},
    {"origin-directory", 0, OPTION_TEXT, ORIGIN(directory), NULL, NULL, READING_ORIGIN_DIRECTORY},
    {"origin-record", 0, OPTION_FLAG, ORIGIN(record), NULL, NULL, READING_ORIGIN_RECORD},
    {0},
};

#define GROUPS(rereading)                                                                          \
    ((const struct option_group[]){                                                                \
        {intake_option_rows, &(rereading)->options}, {origin_rows, rereading}, {0}})

void rereading_pack(struct rereading *rereading, struct buffer *to)
{
    options_pack(GROUPS(rereading), to);
}

bool rereading_unpack(struct rereading *rereading, struct span packed, struct arena *arena)
{
    for (const struct option_group *group = GROUPS(rereading); group->rows; group++)
        options_clear(*group);
    return options_unpack(GROUPS(rereading), packed, NULL, arena);
}
