#include "expr/outline.h"

#include "expr/operand.h"
#include "value/json.h"

enum { SMALLEST = 1024, MOST_TEXTS = 16, MOST_OUTLINES = 32 };

struct kept_outline {
    struct span container;
    struct outline outline; /* it has no members until the second look */
    struct arena arena;
    uint64_t used;
};

static struct span texts[MOST_TEXTS];
static struct kept_outline outlines[MOST_OUTLINES];
static uint64_t promises, looks;

static bool is_within(struct span part, struct span text)
{
    return (uintptr_t)part.data - (uintptr_t)text.data < text.size;
}

static void drop(struct kept_outline *kept)
{
    arena_release(&kept->arena);
    *kept = (struct kept_outline){0};
}

static struct span *text_around(struct span part)
{
    for (size_t i = 0; part.size >= SMALLEST && i < MOST_TEXTS; i++)
        if (is_within(part, texts[i]))
            return &texts[i];
    return NULL;
}

void outline_forget(struct span text)
{
    struct span *allowed = text_around(text);

    for (size_t i = 0; allowed && i < MOST_OUTLINES; i++)
        if (is_within(outlines[i].container, *allowed))
            drop(&outlines[i]);
    if (allowed)
        *allowed = (struct span){0};
}

void outline_allow(struct span text)
{
    if (text.size < SMALLEST || text_around(text))
        return;
    struct span *oldest = &texts[promises++ % MOST_TEXTS];
    outline_forget(*oldest);
    *oldest = text;
}

static void make(struct kept_outline *kept, struct value container)
{
    struct outline *outline = &kept->outline;
    struct span json;

    if (container.kind == VALUE_OBJECT) {
        outline->members = operand_members(container, &kept->arena, &outline->count);
        return;
    }
    for (size_t cursor = 0; json_next(container.text, &cursor, NULL, &json);)
        outline->count++;
    struct operand_member *items = arena_new(&kept->arena, (outline->count + 1) * sizeof *items);
    for (size_t cursor = 0, i = 0; json_next(container.text, &cursor, NULL, &json); i++)
        items[i].json = json;
    outline->members = items;
}

const struct outline *outline_of(struct value container)
{
    struct kept_outline *stalest = outlines;

    if (!text_around(container.text))
        return NULL;
    for (struct kept_outline *kept = outlines; kept < outlines + MOST_OUTLINES; kept++) {
        if (kept->container.data == container.text.data) {
            if (!kept->outline.members)
                make(kept, container);
            kept->used = ++looks;
            return &kept->outline;
        }
        stalest = kept->used < stalest->used ? kept : stalest;
    }
    drop(stalest);
    stalest->container = container.text;
    stalest->used = ++looks;
    return NULL;
}
