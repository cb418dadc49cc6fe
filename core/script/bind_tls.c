/* core.tls: TLS sessions, whose handshakes run on the thread pool, and keys for certificates. */
#include "core/base/memory.h"
#include "core/crypto/keys.h"
#include "core/script/tls_types.h"

#define CONTEXT "core.TlsContext"
#define SESSION "core.TlsSession"

static void define_session(lua_State *L);

static int tls_context(lua_State *L) {
    int oldest = (int)luaL_checkinteger(L, 1), suites[DV_TLS_MOST_SUITES + 1] = {0};
    luaL_checktype(L, 2, LUA_TTABLE);
    for (int i = 0; i < DV_TLS_MOST_SUITES; i++) {
        lua_rawgeti(L, 2, i + 1);
        suites[i] = (int)lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
    struct dv_tls_context **box = dv_class_new(L, CONTEXT, sizeof(void *));
    *box = dv_tls_context_new(oldest, suites);
    return 1;
}

static struct dv_tls_context *check_context(lua_State *L) {
    return *(struct dv_tls_context **)luaL_checkudata(L, 1, CONTEXT);
}

static int add_to_context(lua_State *L, __typeof__(dv_tls_trust) *add) {
    struct dv_error err;
    if (!add(check_context(L), dv_check_slice(L, 2), &err))
        return dv_push_failure(L, &err);
    lua_pushboolean(L, true);
    return 1;
}

static int context_trust(lua_State *L) {
    return add_to_context(L, dv_tls_trust);
}

static int context_present(lua_State *L) {
    return add_to_context(L, dv_tls_present);
}

static int context_use_key(lua_State *L) {
    return add_to_context(L, dv_tls_use_key);
}

static int context_collect(lua_State *L) {
    dv_tls_context_release(check_context(L));
    return 0;
}

static int context_session(lua_State *L) {
    struct dv_tls_context *context = check_context(L);
    bool accepting = lua_toboolean(L, 2), verify = lua_toboolean(L, 3);
    const char *server_name = luaL_optstring(L, 4, NULL);
    struct dv_tls **box = dv_class_new(L, SESSION, sizeof(void *));
    struct dv_error err;
    *box = dv_tls_new(context, accepting, verify, server_name, &err);
    return *box ? 1 : dv_push_failure(L, &err);
}

static struct dv_tls **check_session(lua_State *L, int index) {
    struct dv_tls **box = luaL_checkudata(L, index, SESSION);
    luaL_argcheck(L, *box, index, "the session is closed or busy");
    return box;
}

struct dv_tls *dv_take_tls(lua_State *L, int index) {
    struct dv_tls **box = check_session(L, index), *tls = *box;
    *box = NULL;
    return tls;
}

void dv_give_tls(lua_State *L, struct dv_tls *tls) {
    define_session(L);
    *(struct dv_tls **)dv_class_new(L, SESSION, sizeof(void *)) = tls;
}

static void push_output(lua_State *L, struct dv_tls *tls) {
    dv_push_slice(L, dv_buf_slice(dv_tls_output(tls)));
    dv_buf_reset(dv_tls_output(tls));
}

static void push_state(lua_State *L, enum dv_tls_state state, const struct dv_error *err) {
    lua_pushboolean(L, state == DV_TLS_DONE);
    lua_pushstring(L, state == DV_TLS_FAILED ? err->message : NULL);
}

/* While a step runs it owns the session, so nothing that Lua does can free it. */
struct step {
    uv_work_t work;
    struct dv_tls *tls, **box;
    int callback, anchor;
    enum dv_tls_state state;
    struct dv_error err;
};

static void run_step(uv_work_t *work) {
    struct step *step = (struct step *)work;
    step->state = dv_tls_handshake(step->tls, &step->err);
}

static void end_step(uv_work_t *work, int status) {
    (void)status;
    struct step step = *(struct step *)work;
    struct dv_host *host = work->loop->data;
    free(work);
    if (!host->L) {
        dv_tls_free(step.tls);
        return;
    }
    *step.box = step.tls;
    lua_State *L = dv_callback_push(host, step.callback);
    push_output(L, step.tls);
    push_state(L, step.state, &step.err);
    dv_callback_drop(host, &step.callback);
    dv_callback_drop(host, &step.anchor);
    dv_callback_run(host, 3);
}

static int session_handshake(lua_State *L) {
    struct dv_tls **box = check_session(L, 1);
    struct dv_slice input = dv_check_slice(L, 2);
    int callback = dv_callback_keep(L, 3);
    lua_pushvalue(L, 1);
    int anchor = luaL_ref(L, LUA_REGISTRYINDEX);
    struct step *step = dv_alloc(1, sizeof *step);
    *step = (struct step){.tls = *box, .box = box, .callback = callback, .anchor = anchor};
    *box = NULL;
    dv_buf_append(dv_tls_input(step->tls), input.data, input.len);
    uv_queue_work(&dv_host_of(L)->loop, &step->work, run_step, end_step);
    return 0;
}

static int session_chain(lua_State *L) {
    dv_push_slice(L, dv_tls_chain(*check_session(L, 1)));
    return 1;
}

static int session_decrypt(lua_State *L) {
    struct dv_tls *tls = *check_session(L, 1);
    struct dv_slice input = dv_check_slice(L, 2);
    struct dv_buf *plain = dv_scratch(L, 0);
    struct dv_error err;
    dv_buf_append(dv_tls_input(tls), input.data, input.len);
    enum dv_tls_state state = dv_tls_decrypt(tls, plain, &err);
    dv_buf_reset(dv_tls_output(tls)); /* only alerts, which a peer could have us make without end */
    dv_push_slice(L, dv_buf_slice(plain));
    push_state(L, state, &err);
    return 3;
}

static int session_encrypt(lua_State *L) {
    struct dv_tls *tls = *check_session(L, 1);
    struct dv_slice plain = dv_check_slice(L, 2);
    if (!lua_isnoneornil(L, 3)) {
        struct dv_slice more = dv_check_slice(L, 3);
        struct dv_buf *both = dv_scratch(L, 0);
        dv_buf_append(both, plain.data, plain.len);
        dv_buf_append(both, more.data, more.len);
        plain = dv_buf_slice(both);
    }
    struct dv_error err;
    if (!dv_tls_encrypt(tls, plain, &err))
        return dv_push_failure(L, &err);
    push_output(L, tls);
    return 1;
}

static int session_finish(lua_State *L) {
    struct dv_tls *tls = *check_session(L, 1);
    dv_tls_finish(tls);
    push_output(L, tls);
    return 1;
}

static int session_close(lua_State *L) {
    if (*(struct dv_tls **)luaL_checkudata(L, 1, SESSION))
        dv_tls_free(dv_take_tls(L, 1));
    return 0;
}

static void define_session(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"handshake", session_handshake}, {"chain", session_chain},
        {"decrypt", session_decrypt},     {"encrypt", session_encrypt},
        {"finish", session_finish},       {"close", session_close},
        {"__gc", session_close},          {NULL, NULL},
    };
    dv_class_define(L, SESSION, methods);
}

static int push_result(lua_State *L, bool ok, const struct dv_buf *out,
                       const struct dv_error *err) {
    if (!ok)
        return dv_push_failure(L, err);
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

static int tls_generate_key(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    dv_key_generate(out);
    return push_result(L, true, out, NULL);
}

static int tls_public_key(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    return push_result(L, dv_key_public(out, dv_check_slice(L, 1), &err), out, &err);
}

static int tls_sign(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    bool ok = dv_key_sign(out, dv_check_slice(L, 1), dv_check_slice(L, 2), &err);
    return push_result(L, ok, out, &err);
}

int luaopen_core_tls(lua_State *L) {
    static const luaL_Reg context_methods[] = {
        {"trust", context_trust},     {"present", context_present}, {"use_key", context_use_key},
        {"session", context_session}, {"__gc", context_collect},    {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"context", tls_context},
        {"generate_key", tls_generate_key},
        {"public_key", tls_public_key},
        {"sign", tls_sign},
        {NULL, NULL},
    };
    dv_class_define(L, CONTEXT, context_methods);
    define_session(L);
    luaL_newlib(L, functions);
    lua_pushinteger(L, dv_tls_newest());
    lua_setfield(L, -2, "newest");
    return 1;
}
