#include "base/stall.h"

#include "base/clock.h"
#include "base/events.h"

#include <signal.h>

#define TELL_AFTER (3 * SECOND)

/* After a stop signal the wait goes on a little, since the commit has outcomes to save. */
#define AFTER_URGENT_SIGNAL SECOND
#define AFTER_SIGNAL (5 * SECOND)

static struct stall_duty *duties;
static bool is_patient;

void stall_add_duty(struct stall_duty *duty)
{
    stall_remove_duty(duty);
    duty->next = duties;
    duties = duty;
}

void stall_remove_duty(const struct stall_duty *duty)
{
    struct stall_duty **link = &duties;

    while (*link && *link != duty)
        link = &(*link)->next;
    if (*link)
        *link = duty->next;
}

bool stall_continue(struct stall *stall)
{
    struct stop_signal stop = signals_stop();
    int64_t now = clock_steady();

    if (!stall->began)
        stall->began = now - STALL_TICK;
    for (const struct stall_duty *duty = duties; duty; duty = duty->next)
        duty->tend(duty->context);
    if (!stop.number)
        return true;
    if (!stall->signalled)
        stall->signalled = now;
    return now - stall->signalled <
           (stop.count > 1 || stop.number == SIGINT ? AFTER_URGENT_SIGNAL : AFTER_SIGNAL);
}

int64_t stall_length(const struct stall *stall)
{
    return stall->began ? clock_steady() - stall->began : 0;
}

bool stall_is_news(struct stall *stall)
{
    bool is_news = !stall->told && stall_length(stall) >= TELL_AFTER;

    stall->told |= is_news;
    return is_news;
}

void stall_set_patient(bool patient)
{
    is_patient = patient;
}

bool stall_is_patient(void)
{
    return is_patient;
}
