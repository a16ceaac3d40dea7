#include "intake/again.h"

#include "intake/input.h"

bool intake_again(struct journal *journal, struct parcel *parcel, const struct message *refused,
                  struct span packed, const struct body *body, bool trusted, struct error *error)
{
    struct arena arena = {0};
    struct rereading rereading;
    struct recipe recipe;
    struct supervisor supervisor = {.journal = journal};
    struct intake intake = {journal,
                            &recipe,
                            &supervisor,

                            .parcel = parcel,
                            .cause = refused->cause,
                            .hops = refused->hops};

    rereading_unpack(&rereading, packed, &arena);
    rereading.options.strict |= rereading.record;
    struct input input = {rereading.path,    .fd = -1,     .consumed = true,
                          .size = -1,        .body = body, .rereading = &rereading,
                          .refused = refused};
    bool ok = (trusted || !rereading.options.through || journal_check_trust(journal, error)) &&
              recipe_compile(&recipe, &rereading.options, &arena, error) &&
              input_read(&intake, &input, error);
    supervisor_release(&supervisor);
    arena_release(&arena);
    return ok;
}
