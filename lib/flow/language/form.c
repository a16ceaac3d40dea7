/* The table of statements, and what those do that need no file of their own. */
#include "flow/language/form.h"

#include "flow/language/parse.h"
#include "flow/run/execute.h"

static void execute_set(struct thread *thread)
{
    struct value value;

    if (!thread_evaluate(thread, thread->statement->value, NULL, &value))
        return;
    thread_assign(thread, thread->statement, datum_of_value(value));
    thread_pass(thread, thread->statement);
}

static void execute_return(struct thread *thread)
{
    struct value result = {.kind = VALUE_NULL};

    if (thread->statement->value &&
        !thread_evaluate(thread, thread->statement->value, NULL, &result))
        return;
    datum_put(&thread_find(thread, FRAME_FLOW)->datum, datum_of_value(result));
    thread->returning = true;
    thread_pass(thread, thread->statement);
}

/* Unlike a command's argument, what is only told to people may be null. */
static bool describe(struct thread *thread, struct span *text)
{
    struct value value;
    struct error error;

    if (!thread_evaluate(thread, thread->statement->value, NULL, &value))
        return false;
    *text = SPAN("null");
    return value.kind == VALUE_NULL ||
           thread_accept(thread,
                         value_to_text(value, &thread->instance->engine->scratch, text, &error),
                         &error);
}

static void execute_throw(struct thread *thread)
{
    const struct statement *statement = thread->statement;
    struct climb climb = {thread, thread->depth};
    struct span text = span_of(statement->name);

    for (struct thread_frame *frame; !statement->name && (frame = climb_out(&climb));) {
        if (frame->catching) {
            fault_throw(thread, FAULT_ERROR, datum_share(frame->datum));
            return;
        }
    }
    if (!statement->value || describe(thread, &text))
        fault_raise(thread, statement->name, 0, "%.*s", SPAN_ARGS(text));
}

static void execute_suspend(struct thread *thread)
{
    struct span reason;

    if (!describe(thread, &reason))
        return;
    thread_pass(thread, thread->statement);
    fault_throw(thread, FAULT_SUSPEND, datum_of_text(reason));
    thread->asked = true;
}

static void execute_terminate(struct thread *thread)
{
    struct span reason;

    if (describe(thread, &reason))
        fault_throw(thread, FAULT_TERMINATE, datum_of_text(reason));
}

static void execute_log(struct thread *thread)
{
    struct instance *instance = thread->instance;
    struct span text;

    if (!describe(thread, &text))
        return;
    thread_event(thread, EVENT_LOG, text);
    instance_tell(instance, text);
    thread_pass(thread, thread->statement);
}

static void execute_hold(struct thread *thread)
{
    thread->instance->hold = instance_count(thread->instance);
    thread_event(thread, EVENT_HOLD, SPAN("the point of no return"));
    thread_pass(thread, thread->statement);
}

#define BLOCK(name) .kind = STATEMENT_##name, .shape = SHAPE_BLOCK
#define CLAUSE(name, of) .kind = STATEMENT_##name, .shape = SHAPE_CLAUSE, .owner = STATEMENT_##of
#define STEP(name) .kind = STATEMENT_##name, .is_step = true
#define WAITS .not_atomic = "it waits; move it out, or make the atomic scope long-running"

const struct form forms[] = {
    {"flow", "flow NAME [atomic] [--timeout D]", parse_flow, scope_enter, STATEMENT_SCOPE,
     .shape = SHAPE_SPECIAL},
    {"port", "port NAME [DESTINATION] [options]", parse_port, .shape = SHAPE_DECLARATION},
    {"worker", "worker NAME COMMAND...", parse_worker, .shape = SHAPE_DECLARATION},
    {"database", "database NAME URL", parse_database, .shape = SHAPE_DECLARATION},
    {"end", "end", parse_end, .shape = SHAPE_SPECIAL},

    {"set", "set VAR = EXPR", parse_set, execute_set, .look = LOOK_PLAIN},
    {"run", "run [options] [VAR =] COMMAND ARG... [< $VAR]", parse_run, step_execute, STEP(RUN)},
    {"shell", "shell [options] [VAR =] 'SCRIPT' ARG... [< $VAR]", parse_shell, step_execute,
     STEP(RUN)},
    {"sql", "sql [options] [VAR =] DATABASE 'STATEMENT' [with OBJECT]", parse_sql, sql_execute,
     STEP(SQL)},
    {"undo", "undo [--in-doubt] [options] COMMAND ARG...", parse_undo,
     .kind = STATEMENT_COMPENSATION, .shape = SHAPE_SPECIAL,
     .not_atomic = "it makes its step a long-running scope; undo the step in the atomic scope's "
                   "'compensation' block instead"},

    {"receive", "receive VAR = TYPE [by KEY [= VALUE]] [where EXPR]", parse_receive, wait_execute,
     STATEMENT_RECEIVE, .look = LOOK_WAIT, WAITS},
    {"send", "send EXPR to PORT [acked] [with OBJECT]", parse_send, send_execute, STEP(SEND),
     .look = LOOK_MESSAGE},
    {"ask", "ask VAR = EXPR to PORT [with OBJECT]", parse_ask, send_execute, STEP(ASK),
     .look = LOOK_MESSAGE, WAITS},
    {"publish", "publish TYPE EXPR [with OBJECT]", parse_publish, send_execute, STATEMENT_PUBLISH,
     .look = LOOK_MESSAGE},
    {"call", "call [VAR =] FLOW EXPR", parse_call, block_call, STATEMENT_CALL, .look = LOOK_FLOW,
     .not_atomic = "the other flow is a transactional scope; move the call out, or use 'start'"},
    {"start", "start FLOW EXPR", parse_start, send_execute, STATEMENT_START, .look = LOOK_FLOW},
    {"delay", "delay DURATION, or delay until EXPR", parse_delay, wait_execute, STATEMENT_DELAY,
     .look = LOOK_WAIT, WAITS},
    {"listen", "listen", NULL, wait_execute, BLOCK(LISTEN), .look = LOOK_CHOICE, WAITS},
    {"on", "on receive ..., or on delay ...", parse_on, CLAUSE(RECEIVE, LISTEN)},

    {"scope", "scope NAME [atomic | long-running] [options]", parse_scope, scope_enter,
     BLOCK(SCOPE)},
    {"catch", "catch [FAULT...]", parse_catch, CLAUSE(CATCH, SCOPE), .look = LOOK_FAULT},
    {"compensation", "compensation", CLAUSE(COMPENSATION, SCOPE), .look = LOOK_UNDO},
    {"compensate", "compensate [NAME]", parse_compensate, unwind_execute, STATEMENT_COMPENSATE,
     .look = LOOK_UNDO},
    {"hold", "hold", NULL, execute_hold, .look = LOOK_UNDO,
     .not_atomic = "an atomic scope can always roll back; move it after the scope"},
    {"throw", "throw [NAME [EXPR]]", parse_throw, execute_throw, STATEMENT_THROW,
     .look = LOOK_FAULT},

    {"if", "if EXPR", parse_if, block_if, BLOCK(IF), .look = LOOK_CHOICE},
    {"elif", "elif EXPR", parse_value, CLAUSE(ARM, IF), .look = LOOK_CHOICE},
    {"else", "else, or elif EXPR", CLAUSE(ARM, IF)},
    {"while", "while EXPR", parse_value, block_while, BLOCK(WHILE), .look = LOOK_CHOICE},
    {"for", "for [-j N] VAR in EXPR", parse_for, block_for, BLOCK(FOR), .look = LOOK_CHOICE},
    {"parallel", "parallel", NULL, block_parallel, BLOCK(PARALLEL), .look = LOOK_CHOICE},
    {"branch", "branch", CLAUSE(BRANCH, PARALLEL)},

    {"return", "return [EXPR]", parse_return, execute_return, .kind = STATEMENT_RETURN},
    {"suspend", "suspend EXPR", parse_value, execute_suspend, .look = LOOK_WAIT, WAITS},
    {"terminate", "terminate EXPR", parse_value, execute_terminate, .look = LOOK_FAULT},
    {"log", "log EXPR", parse_value, execute_log, .look = LOOK_PLAIN},
    {0},
};

const struct form *form_find(struct span keyword)
{
    const struct form *form = forms;

    while (form->keyword && !span_is(keyword, form->keyword))
        form++;
    return form->keyword ? form : NULL;
}
