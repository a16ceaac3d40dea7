#include "value/format.h"

#include "base/limit.h"
#include "value/json.h"

#include <inttypes.h>

enum { BOM_SIZE = sizeof UTF8_BOM - 1 };

static const char *const names[] = {
    [FORMAT_BINARY] = "binary",
    [FORMAT_TEXT] = "text",
    [FORMAT_JSON] = "json",
    [FORMAT_XML] = "xml",
};

const char *format_name(enum format format)
{
    return names[format];
}

const char *format_extension(enum format format)
{
    return format == FORMAT_BINARY ? "bin" : format == FORMAT_TEXT ? "txt" : names[format];
}

bool format_named(struct span name, enum format *format)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (span_is(name, names[i])) {
            *format = (enum format)i;
            return true;
        }
    }
    return false;
}

void sniffer_init(struct sniffer *sniffer)
{
    memset(sniffer, 0, offsetof(struct sniffer, json));
    scan_init(&sniffer->json);
    markup_init(&sniffer->xml);
}

static void note_json(struct sniffer *sniffer, enum scan_result result)
{
    sniffer->json_ended = result == SCAN_DONE;
    sniffer->json_too_deep = result == SCAN_TOO_DEEP;
    sniffer->not_json = sniffer->json.problem;
    sniffer->not_json_at = sniffer->bom_size + sniffer->json.offset;
}

static void feed_json(struct sniffer *sniffer, struct span piece)
{
    size_t used = 0;

    for (size_t i = 0; !sniffer->first && i < piece.size; i++)
        if (!scan_is_space(piece.data[i]))
            sniffer->first = piece.data[i];
    if (!sniffer->json_ended)
        note_json(sniffer, scan_feed(&sniffer->json, piece, &used));
    for (; sniffer->json_ended && !sniffer->not_json && used < piece.size; used++) {
        if (!scan_is_space(piece.data[used])) {
            sniffer->not_json = "more follows the value";
            sniffer->not_json_at = sniffer->offset + (int64_t)used;
        }
    }
}

static void feed_text(struct sniffer *sniffer, struct span piece)
{
    struct span rest = piece, before_nul = span_cut(&rest, '\0');
    size_t good = utf8_feed(&sniffer->utf8, before_nul);

    if (good < piece.size) {
        sniffer->not_text = good < before_nul.size ? "not UTF-8" : "a NUL";
        sniffer->not_text_at = sniffer->offset + (int64_t)good;
    }
}

/*
 * If the body began with only part of a byte order mark, those bytes are scanned as text after all.
 */
static void end_bom(struct sniffer *sniffer)
{
    if (sniffer->bom_size == 0 || sniffer->bom_size == BOM_SIZE)
        return;
    struct span stray = {UTF8_BOM, (size_t)sniffer->bom_size};
    sniffer->bom_size = 0;
    feed_json(sniffer, stray);
    markup_feed(&sniffer->xml, stray);
}

static struct span skip_bom(struct sniffer *sniffer, struct span piece)
{
    while (piece.size > 0 && sniffer->offset == sniffer->bom_size && sniffer->offset < BOM_SIZE &&
           piece.data[0] == UTF8_BOM[sniffer->offset]) {
        utf8_step(&sniffer->utf8, (unsigned char)piece.data[0]);
        sniffer->bom_size = ++sniffer->offset;
        piece = span_after(piece, 1);
    }
    return piece;
}

void sniffer_feed(struct sniffer *sniffer, struct span piece)
{
    piece = skip_bom(sniffer, piece);
    if (piece.size == 0 || sniffer->not_text)
        return;
    end_bom(sniffer);
    if (!sniffer->not_json)
        feed_json(sniffer, piece);
    /*
     * The JSON scanner checks UTF-8 too, so the text check is needed only once the JSON has failed.
     */
    if (sniffer->not_json)
        feed_text(sniffer, piece);
    else
        sniffer->utf8 = sniffer->json.utf8;
    markup_feed(&sniffer->xml, piece);
    sniffer->offset += (int64_t)piece.size;
}

enum format sniffer_finish(struct sniffer *sniffer)
{
    end_bom(sniffer);
    if (!sniffer->not_json && !sniffer->json_ended)
        note_json(sniffer, scan_finish(&sniffer->json));
    if (!sniffer->not_json && !sniffer->json_ended)
        sniffer->not_json = "there is no value";
    if (!sniffer->not_text && !utf8_complete(&sniffer->utf8)) {
        sniffer->not_text = "not UTF-8";
        sniffer->not_text_at = sniffer->offset;
    }
    bool xml = markup_finish(&sniffer->xml);
    if (sniffer->not_text)
        return FORMAT_BINARY;
    if (!sniffer->not_json && (sniffer->first == '{' || sniffer->first == '['))
        return FORMAT_JSON;
    return xml ? FORMAT_XML : FORMAT_TEXT;
}

static bool check_depth(bool too_deep, struct error *error)
{
    return !too_deep || limit_check(LIMIT_DEPTH, INT64_MAX, error);
}

bool sniffer_check_depth(const struct sniffer *sniffer, struct error *error)
{
    return sniffer->not_text || check_depth(sniffer->json_too_deep || sniffer->xml.too_deep, error);
}

static bool check_problem(const char *name, const char *problem, int64_t offset,
                          struct error *error)
{
    return !problem || error_set(error, STATUS_MALFORMED, "not %s: %s, at byte %" PRId64, name,
                                 problem, offset + 1);
}

bool sniffer_check(const struct sniffer *sniffer, enum format format, struct error *error)
{
    switch (format) {
    case FORMAT_JSON:
        return check_depth(sniffer->json_too_deep, error) &&
               check_problem("JSON", sniffer->not_json, sniffer->not_json_at, error);
    case FORMAT_XML:
        return check_problem("XML", sniffer->not_text, sniffer->not_text_at, error) &&
               check_depth(sniffer->xml.too_deep, error) &&
               check_problem("XML", sniffer->xml.problem, sniffer->bom_size + sniffer->xml.offset,
                             error);
    case FORMAT_TEXT:
        return check_problem("text", sniffer->not_text, sniffer->not_text_at, error);
    default:
        return true;
    }
}

static enum format sniff(struct sniffer *sniffer, struct span bytes)
{
    sniffer_init(sniffer);
    sniffer_feed(sniffer, bytes);
    return sniffer_finish(sniffer);
}

enum format format_detect(struct span bytes)
{
    struct sniffer sniffer;

    return sniff(&sniffer, bytes);
}

bool format_check(struct span bytes, enum format format, struct error *error)
{
    struct sniffer sniffer;

    sniff(&sniffer, bytes);
    return sniffer_check(&sniffer, format, error);
}

bool json_validate(struct span text, struct error *error)
{
    if (span_starts(text, SPAN(UTF8_BOM)))
        return check_problem("JSON", "a byte order mark", 0, error);
    return format_check(text, FORMAT_JSON, error);
}

bool body_detect(const struct body *body, enum format *format, struct error *error)
{
    SCOPED_BUFFER scratch = {0};
    struct sniffer sniffer;
    struct span part = {0};
    bool ok = true;

    sniffer_init(&sniffer);
    for (int64_t from = 0; ok && from < body->size; from += (int64_t)part.size)
        if ((ok = body_part(body, from, &scratch, &part, error)))
            sniffer_feed(&sniffer, part);
    *format = sniffer_finish(&sniffer);
    return ok;
}
