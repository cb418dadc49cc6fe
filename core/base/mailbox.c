#include "core/base/mailbox.h"

#include "core/base/memory.h"

#include <pthread.h>
#include <stdatomic.h>

struct dv_mailbox {
    uv_async_t bell;
    pthread_mutex_t lock;
    struct dv_letter *first, **last;
    atomic_int references;
    int expected;
    bool closed;
};

static void open_all(struct dv_mailbox *mailbox, bool delivered) {
    pthread_mutex_lock(&mailbox->lock);
    struct dv_letter *letter = mailbox->first;
    mailbox->first = NULL;
    mailbox->last = &mailbox->first;
    mailbox->closed = !delivered;
    pthread_mutex_unlock(&mailbox->lock);
    while (letter) {
        struct dv_letter *next = letter->next;
        letter->open(letter, delivered);
        letter = next;
    }
}

static void on_bell(uv_async_t *bell) {
    open_all(bell->data, true);
}

struct dv_mailbox *dv_mailbox_open(uv_loop_t *loop) {
    struct dv_mailbox *mailbox = dv_alloc(1, sizeof *mailbox);
    if (uv_async_init(loop, &mailbox->bell, on_bell) != 0)
        abort(); /* the loop made its wake-up descriptor when it was created */
    uv_unref((uv_handle_t *)&mailbox->bell);
    mailbox->bell.data = mailbox;
    pthread_mutex_init(&mailbox->lock, NULL);
    mailbox->last = &mailbox->first;
    mailbox->references = 1;
    return mailbox;
}

void dv_mailbox_post(struct dv_mailbox *mailbox, struct dv_letter *letter) {
    letter->next = NULL;
    pthread_mutex_lock(&mailbox->lock);
    bool closed = mailbox->closed;
    if (!closed) {
        *mailbox->last = letter;
        mailbox->last = &letter->next;
        /* Under the lock, so that the handle cannot close in between. */
        uv_async_send(&mailbox->bell);
    }
    pthread_mutex_unlock(&mailbox->lock);
    if (closed)
        letter->open(letter, false);
}

struct dv_mailbox *dv_mailbox_retain(struct dv_mailbox *mailbox) {
    mailbox->references++;
    return mailbox;
}

void dv_mailbox_release(struct dv_mailbox *mailbox) {
    if (--mailbox->references > 0)
        return;
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

void dv_mailbox_expect(struct dv_mailbox *mailbox, int change) {
    mailbox->expected += change;
    if (mailbox->expected > 0)
        uv_ref((uv_handle_t *)&mailbox->bell);
    else
        uv_unref((uv_handle_t *)&mailbox->bell);
}

static void on_closed(uv_handle_t *bell) {
    dv_mailbox_release(bell->data);
}

void dv_mailbox_close(struct dv_mailbox *mailbox) {
    open_all(mailbox, false);
    uv_close((uv_handle_t *)&mailbox->bell, on_closed);
}
