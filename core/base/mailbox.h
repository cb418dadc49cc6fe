/* mailbox.h - hands work from any thread to the thread that runs a libuv loop.
 * A mailbox is counted, so a sender may keep one past the end of its loop. */
#pragma once
#include <stdbool.h>
#include <uv.h>

/* Embedded in whatever is sent. `open` is called exactly once: on the receiving thread with
 * `delivered` true, or on any thread with false if the mailbox has closed. */
struct dv_letter {
    void (*open)(struct dv_letter *letter, bool delivered);
    struct dv_letter *next;
};

struct dv_mailbox;

/* For any thread. Letters from one thread arrive in order. */
void dv_mailbox_post(struct dv_mailbox *mailbox, struct dv_letter *letter);
struct dv_mailbox *dv_mailbox_retain(struct dv_mailbox *mailbox);
void dv_mailbox_release(struct dv_mailbox *mailbox);

/* The rest is for the loop's own thread. */
struct dv_mailbox *dv_mailbox_open(uv_loop_t *loop);

/* Adds `change` to the number of letters awaited. The loop stays alive while any is. */
void dv_mailbox_expect(struct dv_mailbox *mailbox, int change);

/* Refuses waiting and later letters, and drops the opener's count once the loop has run again. */
void dv_mailbox_close(struct dv_mailbox *mailbox);
