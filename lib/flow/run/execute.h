/*
 * What statements do to a thread that is ready. statement.c says which function runs which
 * statement. Each moves the thread on, leaves it waiting, or raises a fault in it. A function named
 * *_absorb takes in what has happened outside, and returns false if nothing has.
 */
#pragma once

#include "flow/run/instance.h"

/* thread.c. These fail by raising an `expression` fault in the thread. */
bool thread_accept(struct thread *thread, bool ok, const struct error *error);

/*
 * Reads a variable. If its stored bytes are damaged this fails, and passing that failure to
 * thread_accept suspends the instance.
 */
bool thread_read(struct thread *thread, struct datum *datum, struct value *value,
                 struct error *error);
bool thread_evaluate(struct thread *thread, const struct expression *expression,
                     const struct message *subject, struct value *value);

/* Sets x to `$x ++ ...`, where x is growable, at a cost that does not depend on its size. */
bool thread_append(struct thread *thread, const struct expression *expression, size_t slot);

bool thread_text(struct thread *thread, const struct expression *expression, struct span *text);
bool thread_test(struct thread *thread, const struct expression *condition,
                 const struct message *subject, bool *truth);

/* As equality_tag, for the side of a `where` that reads variables. It raises no fault. */
int64_t thread_tag(struct thread *thread, const struct expression *wanted);

/* statement.c: runs the statement that the thread stands at. */
void statement_execute(struct thread *thread);

/* block.c */
void block_if(struct thread *thread);
void block_while(struct thread *thread);
void block_for(struct thread *thread);
void block_parallel(struct thread *thread);
void block_call(struct thread *thread);
void block_join(struct thread *thread); /* one of the thread's children is done */
void block_leave(struct thread *thread);

/* Returns the flow that the thread's statement names. If none is deployed, the thread stalls. */
struct program *thread_need_flow(struct thread *thread);

/* scope.c */
void scope_enter(struct thread *thread);
void scope_commit(struct thread *thread);
void scope_abandon(struct thread *thread); /* its catch has ended */

/*
 * If a `hold` came after a faulted scope began, keeps that scope's children where `compensate
 * --force` can reach them.
 */
void scope_keep_if_held(struct instance *instance, int64_t scope);
void scope_finish(struct thread *thread); /* it has committed, and its sends are delivered */
void atomic_roll_back(struct instance *instance, struct span why);

/* How many frames the thread in an atomic scope has, up to and including that scope's. */
size_t atomic_depth(const struct instance *instance);

/* What follows the success, or the unknown outcome, of a step or of an acked send. */
void step_commit(struct thread *thread, struct datum *output);
void step_doubt(struct thread *thread, struct span why);
void step_forget_doubt(struct thread *thread);

/* step.c */
uint64_t step_key(const struct thread *thread);
/*
 * Returns what a statement contributes to its steps' keys: its id, or the id that it had before a
 * migration.
 */
int64_t step_key_id(const struct instance *instance, const struct program *program,
                    const struct statement *statement);
uint64_t step_key_at(const struct thread *thread, int64_t serial,
                     const struct statement *statement);
void step_add_key(const struct instance *instance, uint64_t key, struct buffer *to);
void step_execute(struct thread *thread);
bool step_absorb(struct thread *thread);
void step_recover(struct thread *thread);
void thread_stall(struct thread *thread, const struct outcome *outcome); /* until the next run */

/*
 * In an instance restored from a backup, a --once step or send may already have happened. If the
 * thread is at one, this suspends the thread and returns true.
 */
bool step_may_have_happened(struct thread *thread);

/* sql.c */
void sql_execute(struct thread *thread);
bool sql_is_step(const struct thread *thread); /* whether the thread's next act is a transaction */
bool sql_may_have_committed(const struct thread *thread);

/* send.c */
void send_execute(struct thread *thread);
bool send_staged(struct thread *thread, const struct staged *staged);
bool outgoing_find_props(struct thread *thread, struct datum **with);

/* Publishes an item now, or when the atomic scope commits. Takes over the item's references. */
void outgoing_post(struct thread *thread, const struct outgoing *item);
void outgoing_commit(struct thread *thread, int64_t point);
void outgoing_release(const struct outgoing *item);
void outgoing_drop(struct instance *instance);
bool sends_release(struct thread *thread);
bool sends_absorb(struct thread *thread);

/* These serve delivered(), which asks about the sends of the scope that is being undone. */
void delivered_store(struct instance *instance, int64_t scope, int64_t delivery);
bool delivered_to(void *thread, struct span port);

/* reply.c */
void reply_execute(struct thread *thread);
bool reply_check(struct thread *thread, struct value body); /* whether `body` can be an answer */
void reply_commit(struct thread *thread, const struct outgoing *item, int64_t point);
void reply_with_result(struct thread *thread, struct datum *result); /* of the instance's flow */
/* Notes a message's question, whatever its type. */
void questions_take(struct instance *instance, const struct message *message);

/* In a transaction, for work that has stopped. The caller then stores the engine's `closing`. */
void question_close(struct instance *instance, const struct work *work, int64_t id);
void questions_close(struct instance *instance, const struct work *work);

/* opening.c. opening_choose returns the receive that gets the input of the thread's flow. */
const struct statement *opening_choose(struct thread *thread);
void opening_execute(struct thread *thread); /* a `parallel` must have made its branches */

/* The opening receive that gets a message, which may be NULL, and whether that one matches it. */
const struct statement *opening_for(struct engine *engine, const struct program *program,
                                    const struct message *message);
bool opening_has_receive(struct engine *engine, const struct program *program,
                         const struct message *message);

/*
 * Where a flow opens with several receives, a restarted instance must not run the statements that
 * are meant for another kind of message. opening_takes_again says whether the newest version has a
 * receive for the instance's message. The flow may change again before the instance runs, so
 * opening_check is called before the opening. If that returns false, it has suspended the thread.
 */
bool opening_takes_again(struct instance *instance);
bool opening_check(struct thread *thread);

/* Whether a message has the type that began the instance, or one that its parallel convoy needs. */
bool opening_has_type(struct thread *thread, const struct message *message);

/* wait.c */
void wait_execute(struct thread *thread);

/*
 * A "way" is one way in which a waiting statement can end. A `listen` has one for each of its
 * clauses. A `receive` or a `delay` is its own only way.
 */
const struct statement *wait_first_way(const struct statement *statement);
const struct statement *wait_next_way(const struct statement *way);

/*
 * Begins a wait again, after its statement has changed. Delays count from when the wait first
 * began. If `timer` is given, no delay is evaluated, and that one stays due when it was. Returns
 * false on a fault.
 */
bool wait_renew(struct thread *thread, const struct statement *timer);
/*
 * In a transaction: stores the renewed waits, so that they are offered the mail that their former
 * selves give back. True if there were any.
 */
bool waits_store_renewed(struct instance *instance);
void wait_register(struct thread *thread); /* in a transaction */
/*
 * In a transaction, just after the instance's mail was read: finds which of its waits are contested
 * (see struct thread_wait).
 */
void waits_check_time(struct instance *instance);
void waits_revive(struct instance *instance); /* the same, for an instance just loaded */
bool wait_absorb(struct thread *thread);
void wait_cancel(struct thread *thread);
int64_t wait_wake(struct thread *thread);

/* fault.c */
PRINTF(4, 5)
void fault_raise(struct thread *thread, const char *name, int status, const char *format, ...);
struct datum *fault_new(const char *name, struct span message, int status, const char *scope);
void fault_throw(struct thread *thread, enum fault_kind kind, struct datum *fault);
PRINTF(2, 3) void fault_suspend(struct thread *thread, const char *format, ...);
struct span fault_describe(struct instance *instance, struct datum *fault);

/*
 * Moving a thread clears its fault, so these save the fault before a move and put it back after. If
 * the move has suspended the thread, that suspension is kept instead.
 */
struct thread_fault fault_keep(struct thread *thread);
void fault_restore(struct thread *thread, struct thread_fault kept);

/* Whether an undo is under way in a thread, above the frame that `top` and `depth` name. */
bool thread_is_undoing(struct thread *thread, const struct thread *top, size_t depth);

/*
 * Takes the next step in handling a fault, or an order to compensate. False if none can be taken.
 */
bool faults_resolve(struct instance *instance);

/* The thread whose fault is dealt with next, which is the one that a suspension names; or NULL. */
struct thread *faults_first(struct instance *instance, bool undoing_only);

/* instance.c: when the first scope around a thread times out, or NEVER. */
int64_t deadline_of(struct thread *thread, bool with_slack);
int64_t deadline_around(struct climb climb, bool with_slack); /* the same, from a frame outwards */

/*
 * Call it when what a thread waited for came at `arrival`. The time since then does not count
 * against the time-outs of its scopes.
 */
void deadline_allow(struct thread *thread, int64_t arrival);

/*
 * unwind.c undoes committed scopes, last first. unwind_begin pushes a frame, which then owns
 * `scopes`.
 */
void unwind_begin(struct thread *thread, const struct statement *statement, struct scopes scopes,
                  enum sequel sequel);
void unwind_execute(struct thread *thread);  /* `compensate` */
bool unwind_continue(struct thread *thread); /* false if it must wait */
void undo_finish(struct thread *thread);     /* at the end of a compensation */

/* What a record's `how` holds. */
struct undo_plan {
    const struct statement *block;
    uint64_t step_key;
    struct variables *variables; /* the caller's to free */
};

/* Gives a record's `how`, which lasts for the turn. */
struct span undo_pack(struct instance *instance, const struct undo_plan *plan);

/* Fails if the record, or what it refers to, is damaged. */
bool undo_unpack(struct instance *instance, const struct undo_record *record,
                 struct undo_plan *plan, struct error *error);

/* The scopes that compensate(1) would unwind. The caller frees their items. */
struct scopes unwind_all_scopes(struct instance *instance);
