/* core.signer: work with private keys that takes milliseconds, done on the thread pool. */
#include "core/base/memory.h"
#include "core/crypto/jwt.h"
#include "core/crypto/keys.h"
#include "core/crypto/scrypt.h"
#include "core/script/host.h"

enum { CLAIMS, ALGORITHM, KEY, HEADERS, INPUTS };

struct job {
    uv_work_t work;
    int callback;
    bool succeeded;
    struct dv_error err;
    struct dv_buf inputs[INPUTS]; /* each ends with a NUL; one that was not given is empty */
    struct dv_buf out;
};

static void run_generate(uv_work_t *request) {
    struct job *job = (struct job *)request;
    dv_key_generate_rsa(&job->out);
    job->succeeded = true;
}

static void run_sign(uv_work_t *request) {
    struct job *job = (struct job *)request;
    const struct dv_buf *in = job->inputs;
    struct dv_jwt_key key = {in[ALGORITHM].data, {in[KEY].data, in[KEY].len - 1}};
    job->succeeded = dv_jwt_sign(&job->out, in[CLAIMS].data, key, in[HEADERS].data, &job->err);
}

static void run_scrypt(uv_work_t *request) {
    struct job *job = (struct job *)request;
    const struct dv_buf *in = job->inputs;
    job->succeeded = dv_scrypt(&job->out, (struct dv_slice){in[0].data, in[0].len - 1},
                               (struct dv_slice){in[1].data, in[1].len - 1}, &job->err);
}

static void finish(uv_work_t *request, int status) {
    (void)status;
    struct job *job = (struct job *)request;
    struct dv_host *host = request->loop->data;
    if (host->L) {
        lua_State *L = dv_callback_push(host, job->callback);
        dv_callback_drop(host, &job->callback);
        if (job->succeeded)
            dv_push_slice(L, dv_buf_slice(&job->out));
        dv_callback_run(host, job->succeeded ? 1 : dv_push_failure(L, &job->err));
    }
    for (int i = 0; i < INPUTS; i++)
        dv_buf_free(&job->inputs[i]);
    dv_buf_free(&job->out);
    free(job);
}

/* The callback is the last argument. */
static int submit(lua_State *L, uv_work_cb run, const struct dv_slice inputs[INPUTS]) {
    int callback = dv_callback_keep(L, lua_gettop(L));
    struct job *job = dv_alloc(1, sizeof *job);
    job->callback = callback;
    for (int i = 0; i < INPUTS; i++)
        if (inputs[i].data)
            dv_buf_append(&job->inputs[i], inputs[i].data, inputs[i].len + 1);
    uv_queue_work(&dv_host_of(L)->loop, &job->work, run, finish);
    return 0;
}

static int signer_generate_rsa(lua_State *L) {
    return submit(L, run_generate, (struct dv_slice[INPUTS]){0});
}

static int signer_sign(lua_State *L) {
    struct dv_slice inputs[INPUTS] = {0};
    for (int i = 0; i < INPUTS; i++)
        if (i != HEADERS || !lua_isnil(L, i + 1))
            inputs[i] = dv_check_slice(L, i + 1);
    return submit(L, run_sign, inputs);
}

static int signer_scrypt(lua_State *L) {
    return submit(L, run_scrypt,
                  (struct dv_slice[INPUTS]){dv_check_slice(L, 1), dv_check_slice(L, 2)});
}

int luaopen_core_signer(lua_State *L) {
    static const luaL_Reg functions[] = {{"generate_rsa", signer_generate_rsa},
                                         {"sign", signer_sign},
                                         {"scrypt", signer_scrypt},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
