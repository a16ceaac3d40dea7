/*
 * What statements do to a thread that is ready; the table in form.c says which does what. Each
 * moves the thread on, leaves it waiting, or raises a fault in it. One that absorbs takes in what
 * has happened outside, and gives false if nothing has.
 */
#pragma once

#include "flow/run/fault.h"

/* evaluate.c. These fail by raising an `expression` fault in the thread. */
bool thread_accept(struct thread *thread, bool ok, const struct error *error);
bool thread_evaluate(struct thread *thread, const struct expression *expression,
                     const struct message *subject, struct value *value);
bool thread_text(struct thread *thread, const struct expression *expression, struct span *text);
bool thread_test(struct thread *thread, const struct expression *condition,
                 const struct message *subject, bool *truth);

/* block.c */
void block_if(struct thread *thread);
void block_while(struct thread *thread);
void block_for(struct thread *thread);
void block_parallel(struct thread *thread);
void block_call(struct thread *thread);
void block_join(struct thread *thread); /* one of its children is done */
void block_leave(struct thread *thread);

/* The flow that its statement names. If none is deployed, the thread stalls. */
struct program *thread_need_flow(struct thread *thread);

/* scope.c */
void scope_enter(struct thread *thread);
void scope_commit(struct thread *thread);
void scope_abandon(struct thread *thread); /* its catch has ended */
void scope_finish(struct thread *thread);  /* it has committed, and its sends are delivered */
void atomic_roll_back(struct instance *instance, struct span why);

/* Records a step or scope as committed, or with a `doubt`. Gives the record's seq. */
int64_t scope_record(struct thread *thread, const struct statement *statement, int64_t scope,
                     struct span doubt);

/* What follows the success, or the unknown outcome, of a step or of an acked send. */
void step_commit(struct thread *thread, struct cell *output);
void step_doubt(struct thread *thread, struct span why);
void step_forget_doubt(struct thread *thread);

/* step.c */
uint64_t step_key(const struct thread *thread);
void step_add_key(const struct instance *instance, uint64_t key, struct buffer *to);
void step_execute(struct thread *thread);
bool step_absorb(struct thread *thread);
void step_recover(struct thread *thread);
void thread_stall(struct thread *thread, const struct outcome *outcome); /* until the next run */

/* restored.c: suspends the thread at a step or send that must not happen twice, and may have. */
bool step_may_have_happened(struct thread *thread);

/* sql.c */
void sql_execute(struct thread *thread);
bool sql_is_step(const struct thread *thread); /* whether what it does next is a transaction */
bool sql_may_have_committed(const struct thread *thread);

/* post.c */
void post_execute(struct thread *thread);
bool post_staged(struct thread *thread, const struct staged *staged);
void postings_commit(struct thread *thread, int64_t point);
void postings_drop(struct instance *instance);

/* acked.c */
bool sends_release(struct thread *thread);
bool sends_absorb(struct thread *thread);

/* delivered.c: delivered(), which asks about the sends of the scope that is being undone. */
void delivered_track(struct thread *thread, struct send send);
void delivered_store(struct instance *instance, int64_t scope, int64_t delivery);
bool delivered_to(void *thread, struct span port);

/* wait.c */
void wait_execute(struct thread *thread);
void wait_register(struct thread *thread); /* in a transaction */
bool wait_absorb(struct thread *thread);
void wait_cancel(struct thread *thread);
int64_t wait_wake(const struct thread *thread);
