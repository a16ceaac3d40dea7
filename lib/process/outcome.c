#include "process/outcome.h"

enum outcome_kind outcome_of_status(int status)
{
    switch (status) {
    case 0:
        return OUTCOME_OK;
    case 65:
        return OUTCOME_BAD;
    case 75:
        return OUTCOME_LATER;
    case 126:
    case 127:
        return OUTCOME_STALLED;
    default:
        return status == 76 || (status > 128 && status <= 192) ? OUTCOME_UNKNOWN : OUTCOME_FAILED;
    }
}

bool outcome_take_output(struct outcome *outcome, struct spill *captured, struct error *error)
{
    bool ok = !captured->has_file || spill_flush(captured, error);

    outcome->output =
        captured->has_file
            ? body_of_file(captured->fd, 0, captured->filed)
            : body_of((struct span){buffer_text(&captured->tail), captured->tail.size});
    return ok;
}
