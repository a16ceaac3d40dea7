/*
 * mbox-serve is a producer of the one loop. Each time that the loop calls it, it reads what has
 * come on all connections, and every request that is complete joins one commit.
 *
 *     http.c      connections, limits, and bodies as they arrive
 *     head.c      whether a request's headers can be trusted to say where its body ends
 *     route.c     what a request asks for, and whether its caller may
 *     filters.c   the --through commands, which run while other requests are served
 *     posts.c     bodies through mbox-put's stages, the commit, and the 202
 *     waiting.c   callers who wait for a flow's answer
 *     server.c    the turn, the connection to the box, and the drain after a signal
 *
 * A 4xx or a 503 says that nothing was stored. Where that is not certain, the status is 500.
 */
#pragma once

#include "intake/intake.h"
#include "journal/answer.h"
#include "serve/guard.h"
#include "serve/http.h"
#include "serve/listen.h"

#define ANSWERS_PATH "/answers/"
#define BODY_SOURCE "body" /* the name of a request's body in errors */

enum { WAITING_LISTS = 1024, MOST_FILTERS = 8 };

struct body_filter {
    struct http_request *request; /* NULL if this place is free */
    struct command command;
    struct journal *journal;
    enum limit limit;     /* on its output */
    struct error failure; /* why its output could not be kept, or zeroed */
};

struct filters {
    struct body_filter places[MOST_FILTERS];
    struct http_request *first, *last; /* those that wait for a place */
};

struct waiting_callers {
    struct http_request *lists[WAITING_LISTS]; /* by the ids of their questions */
    int64_t count;
    int64_t due;    /* when they are next gone through, by clock_steady */
    int64_t polled; /* and when their connections were last looked at */
    struct answer_feed feed;
};

struct server {
    struct producer producer;

    /* The caller zeroes the rest, and sets these, and the limits and certificates in `http`. */
    struct intake *intake;
    struct words types;
    struct guard guard;
    struct listeners listeners;
    int64_t longest_wait;
    struct http_server http;

    struct http_request *ready; /* complete and not yet stored, oldest first */
    struct http_request **ready_end;
    int64_t arrivals; /* how many have become ready, ever */
    struct filters filters;
    struct waiting_callers waiting;
    struct watch connections, bell, lifeline;
    bool has_rung;        /* another process has committed */
    int bell_fd;          /* from journal_watch, or -1 until a caller has waited */
    bool may_be_lost;     /* the connection to the box is readable, perhaps because it is closed */
    struct error outage;  /* why the box cannot be reached, or zeroed */
    struct error failure; /* what ends the run, or zeroed */
    /* These are by clock_steady. */
    int64_t reconnect_at, accept_at, listened_at;
    int64_t drained_by; /* 0 until a signal has come */
};

/* Makes the server the producer of the intake's loop. Call server_stop even if this fails. */
bool server_start(struct server *server, struct error *error);
void server_stop(struct server *server);

/* The rest is for the files above. */

/* Call this after a failed read. If the connection to the box is lost, an outage begins. */
void server_note_loss(struct server *server, const struct error *error);
/* Call this after a failed commit. Anything worse than an outage or a full disk ends the run. */
void server_note_failure(struct server *server, const struct error *error);
/* If the box cannot be used, each of these two responds with a 503 and returns false. */
bool server_is_up(struct server *server, struct http_request *request);
bool server_check_reads(struct server *server, struct http_request *request);

/* These are the callbacks `begin` and `complete` of `http`. */
void route_begin(void *context, struct http_request *request);
void route_complete(void *context, struct http_request *request);

/* Whether bodies go to filters_add, and not straight to posts_add. */
bool filters_are_used(const struct server *server);
void filters_add(struct server *server, struct http_request *request);
/* Passes on the requests whose commands have ended, and starts the next commands. */
void filters_advance(struct server *server);
/* Once the server is no longer up: kills the commands, and turns their requests away. */
void filters_stop(struct server *server);

/* Starts the --through command on a request's body, which may be released afterwards. */
bool posts_start_through(struct server *server, struct http_request *request,
                         struct command *command, struct error *error);
/* Responds to a request whose body could not be checked or converted. */
void posts_refuse(struct http_request *request, const struct error *error);
void posts_add(struct server *server, struct http_request *request);
/* Commits some or all of the requests that are ready. False if it made no commit. */
bool posts_commit(struct server *server);

/* The asker that is stored with a request's message: the caller's name and the random tag. */
struct span waiting_asker(struct http_request *request);
/* Call it before a question is put or looked up, so that no answer comes unseen. */
void waiting_prepare(struct server *server);
/*
 * Responds to a POST that wants an answer, or makes it wait. Its message has just been stored, or
 * found to be a repeat, and its `body` already holds the line of news for a 202.
 */
void waiting_join(struct server *server, struct http_request *request);
/* Responds to a GET of an answer's location, or makes it wait. */
void waiting_look_up(struct server *server, struct http_request *request);
/* After a commit: responds to those whose answers have come. */
void waiting_collect(struct server *server);
/* Responds with a 202 to those whose time is up or who have hung up; or to `all`. */
void waiting_expire(struct server *server, bool all);
