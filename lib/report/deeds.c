#include "report/deeds.h"

#include "journal/label.h"

static void add(void *context, const struct work *work, const char *verb)
{
    struct deeds *deeds = context;
    bool dry = deeds->mandate->dry;
    struct work one = *work;

    for (; one.ref < work->ref + work->n; one.ref++, arena_reset(&deeds->arena))
        table_add(&deeds->table,
                  (struct cell[]){
                      cell_word(label_of(deeds->mandate->journal, &one, &deeds->arena), TONE_PLAIN),
                      cell_word(verb, TONE_PLAIN), cell_flag(!dry),
                      cell_word(arena_printf(&deeds->arena, "%s%s", dry ? "would be " : "", verb),
                                dry ? TONE_WARNING : TONE_GOOD)});
}

void deeds_begin(struct deeds *deeds, struct mandate *mandate, struct screen *screen)
{
    static const struct column columns[] = {{"ref", "REF", FIT_KEEP},
                                            {.field = "action"},
                                            {.field = "done"},
                                            {.heading = "ACTION"},
                                            {0}};

    *deeds = (struct deeds){mandate, .table = {.screen = screen, .columns = columns}};
    mandate->done = add;
    mandate->context = deeds;
}

void deeds_end(struct deeds *deeds)
{
    table_end(&deeds->table);
    arena_release(&deeds->arena);
}
