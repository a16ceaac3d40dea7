/* News and envelopes, written and read, and the bodies and properties that they carry. */
#include "value_check.h"

#include "base/file.h"
#include "base/limit.h"
#include "value/envelope.h"
#include "value/utf8.h"

#include <stdlib.h>
#include <unistd.h>

#define HEAD "{\"box\":\"\",\"id\":0,\"type\":\"\",\"props\":{},"

static const char *written(const struct envelope *envelope)
{
    struct buffer line = {0};
    struct error error;
    const char *text = envelope_add(envelope, &line, -1, &error)
                           ? arena_text(&arena, buffer_span(&line))
                           : failure(&error);

    buffer_release(&line);
    return text;
}

static void check_writing(void)
{
    static const char *const bodies[][2] = {
        {UTF8_BOM "{\n \"a b\": 19.90\n}\n", "\"format\":\"json\",\"body\":{\"a b\":19.90}"},
        {UTF8_BOM "<a b=\"c\"/>\n", "\"format\":\"xml\",\"body\":\"<a b=\\\"c\\\"/>\\n\""},
        {"", "\"format\":\"text\",\"body\":\"\""},
        {"\xFF", "\"format\":\"binary\",\"body\":\"/w==\""},
        {"\xFF\xEF", "\"format\":\"binary\",\"body\":\"/+8=\""},
        {"\xFFoo", "\"format\":\"binary\",\"body\":\"/29v\""},
    };

    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct envelope envelope = {.message = message_of(span_of(bodies[i][0]))};
        check_text(bodies[i][0], written(&envelope),
                   arena_printf(&arena, HEAD "%s}\n", bodies[i][1]));
    }
}

static void check_round_trip(void)
{
    const char *line = "{\"box\":\"/b\",\"id\":17,\"type\":\"order\",\"props\":{\"file\":\"a.csv\","
                       "\"p\":2,\"records\":9,\"record\":3},\"format\":\"json\",\"columns\":true,"
                       "\"body\":{\"a\":\"1\"},\"attempt\":2,\"receipt\":\"r\"}\n";
    struct envelope envelope = {SPAN("/b"), message_of(SPAN("{\"a\":\"1\"}")), 2, SPAN("r")};
    struct error error;

    envelope.message.id = 17;
    envelope.message.type = SPAN("order");
    envelope.message.columns = true;
    envelope.message.shared_props = SPAN("{\"file\": \"a.csv\", \"p\": 0}");
    envelope.message.own_props = SPAN("{\"p\":1,\"p\":2,\"records\":9}");
    envelope.message.record = 3;
    envelope.message.records = 4;
    check_text("every member", written(&envelope), line);
    CHECK(envelope_parse(span_of(line), false, &arena, &envelope, &error));
    check_text("read back", written(&envelope), line);
}

/* What was read is its format and its bytes. */
static const char *parsed(const char *line)
{
    struct envelope envelope;
    struct error error;

    if (!envelope_parse(span_of(line), false, &arena, &envelope, &error))
        return failure(&error);
    return arena_printf(&arena, "%s %.*s", format_name(envelope.message.format),
                        (int)envelope.message.body.size, envelope.message.body.bytes);
}

static void check_reading(void)
{
    static const char *const lines[][2] = {
        {"{\"body\":[19.90],\"other\":1,\"type\":null}", "json [19.90]"},
        {"{\"body\":null}", "json null"},
        {"{\"body\":\"a\\nb\"}", "text a\nb"},
        {"{\"body\":\"<a/>\"}", "xml <a/>"},
        {"{\"format\":\"text\",\"body\":\"<a/>\"}", "text <a/>"},
        {"{\"format\":\"xml\",\"body\":\"<a>\"}", "text <a>"},
        {"{\"format\":\"json\",\"body\":\"a\"}", "json \"a\""},
        {"{\"format\":\"binary\",\"body\":{}}", "json {}"},
        {"{\"format\":\"binary\",\"body\":\"\\/29v\\n/+8=\"}", "binary \xFFoo\xFF\xEF"},
        {"{\"format\":\"binary\",\"body\":\"abc\"}",
         "65: not an envelope: a binary \"body\" must be base64; for text, set \"format\" to "
         "\"text\""},
        {"{\"format\":\"csv\",\"body\":1}",
         "65: not an envelope: \"format\" must be \"json\", \"xml\", \"text\" or \"binary\""},
        {"{\"id\":1.5,\"body\":1}", "65: not an envelope: \"id\" must be a whole number"},
        {"{\"props\":[],\"body\":1}", "65: not an envelope: \"props\" must be an object"},
        {"{\"id\":1}", "65: not an envelope: it has no \"body\"; mbox-sub prints envelopes"},
        {"[]", "65: not an envelope: expected a JSON object"},
        {"{\"body\":", "65: not an envelope: byte 9: it ends inside a value"},
        {"{\"body\":1}{}", "65: not an envelope: more follows the object"},
    };
    const char *deepest = nested("[", "", "]", 256);
    struct envelope envelope;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(lines); i++)
        check_text(lines[i][0], parsed(lines[i][0]), lines[i][1]);
    check_text("deepest body", parsed(arena_printf(&arena, "{\"body\":%s}", deepest)),
               arena_printf(&arena, "json %s", deepest));
    CHECK(envelope_parse(SPAN("{\"receipt\":\"r\"}"), true, &arena, &envelope, &error));
    check_span("receipt", envelope.receipt, SPAN("r"));
    CHECK(!envelope_parse(SPAN("{\"body\":1}"), true, &arena, &envelope, &error));
}

static void check_news(void)
{
    struct buffer line = {0};
    struct span box = {0};
    int64_t id = 0;

    news_add(&line, "/b\"", 17, SPAN("order"), true);
    check_text("news", buffer_text(&line),
               "{\"box\":\"/b\\\"\",\"id\":17,\"type\":\"order\",\"duplicate\":true}\n");
    CHECK(news_parse(buffer_span(&line), &arena, &box, &id) && id == 17 && span_is(box, "/b\""));
    CHECK(!news_parse(SPAN(HEAD "\"body\":1}"), &arena, &box, &id));
    CHECK(!news_parse(SPAN("{\"id\":1}"), &arena, &box, &id));
    CHECK(!news_parse(SPAN("hello"), &arena, &box, &id));
    buffer_release(&line);
}

static int scratch_file(void)
{
    const char *directory = getenv("TMPDIR");

    return file_temporary(directory ? directory : "/tmp");
}

/* A body of many parts, which cut its characters and escapes, comes back whole. */
static void check_streaming(const char *bytes)
{
    struct envelope envelope = {.message = message_of(span_of(bytes))};
    int from = scratch_file(), to = scratch_file();
    struct buffer rest = {0};
    struct span line = {0}, body = {0};
    struct error error;

    CHECK(file_write(from, SPAN("skip")) && body_write(&envelope.message.body, from, "", &error));
    envelope.message.body = body_of_file(from, 4, envelope.message.body.size);
    CHECK(envelope_add(&envelope, &rest, to, &error) && file_write(to, buffer_span(&rest)));
    CHECK(rest.capacity < 1024 * 1024);
    struct body output = body_of_file(to, 0, lseek(to, 0, SEEK_END));
    CHECK(body_load(&output, &arena, &line, &error));
    CHECK(envelope_parse(line, false, &arena, &envelope, &error));
    CHECK(body_load(&envelope.message.body, &arena, &body, &error));
    check_span("streamed", body, span_of(bytes));
    buffer_release(&rest);
    file_close(&from);
    file_close(&to);
}

static void check_limit(void)
{
    struct body body = body_of(SPAN("12345"));
    struct error error;
    struct span bytes;

    CHECK(limit_set("parsed=4", &error) && !body_load(&body, &arena, &bytes, &error));
    check_text("limit", failure(&error),
               "1: past the limit 'parsed' of 4 bytes; --limit parsed=N raises it");
}

int main(void)
{
    check_writing();
    check_round_trip();
    check_reading();
    check_news();
    check_streaming(nested("\xF0\x9F\x98\x80\xE2\x82\xAC", "", "", 300000));
    check_streaming(nested("\xFF-", "x", "", 1000000));
    check_streaming(arena_printf(&arena, "[%s]", nested("\" \\\" \",", "0", "", 300000)));
    check_limit();
    return check_finish();
}
