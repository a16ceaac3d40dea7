#include "base/error.h"

#include <errno.h>
#include <stdio.h>

PRINTF(3, 0)
static void compose(struct error *error, const char *cause, const char *format, va_list arguments)
{
    SCOPED_BUFFER text = {0};
    size_t size;

    buffer_vprintf(&text, format, arguments);
    if (*cause)
        buffer_printf(&text, ": %s", cause);
    for (size = text.size; size >= sizeof error->text;)
        do
            size--;
        while (size > 0 && (text.data[size] & 0xC0) == 0x80);
    memcpy(error->text, buffer_text(&text), size);
    error->text[size] = '\0';
}

void error_fill(struct error *error, enum status status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, "", format, arguments);
    va_end(arguments);
    error->status = status;
}

void error_fill_system(struct error *error, const char *format, ...)
{
    int number = errno;
    va_list arguments;

    va_start(arguments, format);
    compose(error, strerror(number), format, arguments);
    va_end(arguments);
    if (number == ENOENT || number == ENOTDIR)
        error->status = STATUS_MISSING;
    else if (number == ENOSPC || number == EDQUOT || number == EAGAIN)
        error->status = STATUS_LATER;
    else
        error->status = STATUS_IO;
    errno = number;
}

void error_add_context(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, error->text, format, arguments);
    va_end(arguments);
}

void error_add_printable(struct buffer *buffer, struct span text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        bool wide = byte == 0xC2 && i + 1 < text.size && (text.data[i + 1] & 0xE0) == 0x80;

        if (wide)
            buffer_printf(buffer, "\\x%02x", (unsigned char)text.data[++i]);
        else if (byte == '\n')
            buffer_add_text(buffer, "\\n");
        else if (byte < ' ' || byte == 0x7F)
            buffer_printf(buffer, "\\x%02x", byte);
        else
            buffer_add_byte(buffer, (char)byte);
    }
}

void error_notice(const char *format, ...)
{
    SCOPED_BUFFER text = {0}, line = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_printf(&line, "%s: ", program_invocation_short_name);
    error_add_printable(&line, buffer_span(&text));
    buffer_add_byte(&line, '\n');
    fwrite(line.data, 1, line.size, stderr);
}
