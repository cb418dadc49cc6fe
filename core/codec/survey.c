#include "core/codec/survey.h"

#include "core/base/memory.h"

#include <ctype.h>

/* What is open: a bracket, a template sequence ('$'), a string ('"') or a heredoc ('<'). */
struct frame {
    char opener;
    struct dv_slice marker;
};

struct survey {
    const char *at, *end;
    bool json;
    struct frame *top; /* the lowest one stands for the file */
    size_t tokens, nesting, open_lists, elements;
};

static bool starts(const struct survey *s, const char *text) {
    return dv_slice_starts_with((struct dv_slice){s->at, (size_t)(s->end - s->at)},
                                dv_slice_of(text));
}

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '-' || (unsigned char)c > 127;
}

static void skip_word(struct survey *s) {
    while (s->at < s->end && is_in_word(*s->at))
        s->at++;
}

static void skip_blanks(struct survey *s) {
    while (s->at < s->end && (*s->at == ' ' || *s->at == '\t' || *s->at == '\r'))
        s->at++;
}

static void skip_past(struct survey *s, const char *closer) {
    const char *found = memmem(s->at, (size_t)(s->end - s->at), closer, strlen(closer));
    s->at = found ? found + strlen(closer) : s->end;
}

/* At the start of a line. */
static bool skip_marker(struct survey *s) {
    skip_blanks(s);
    const char *from = s->at;
    skip_word(s);
    bool alike = dv_slice_equal((struct dv_slice){from, (size_t)(s->at - from)}, s->top->marker);
    skip_blanks(s);
    return alike && (s->at == s->end || *s->at == '\n');
}

/* Goes to the end of the text of a string or heredoc, or to its next template sequence. */
static void pass_text(struct survey *s) {
    bool quoted = s->top->opener == '"';
    while (s->at < s->end) {
        char c = *s->at++;
        bool is_sign = !s->json && (c == '$' || c == '%');
        if (quoted ? c == '"' || c == '\n' : c == '\n' && skip_marker(s)) {
            s->top--;
            return;
        }
        if (is_sign && starts(s, "{")) {
            *++s->top = (struct frame){.opener = '$'};
            s->at++, s->nesting++, s->tokens++;
            return;
        }
        if (is_sign && starts(s, c == '$' ? "${" : "%{"))
            s->at += 2;
        else if (quoted && c == '\\' && s->at < s->end)
            s->at++;
    }
}

static void open_heredoc(struct survey *s) {
    s->at += starts(s, "<-") ? 2 : 1;
    const char *from = s->at;
    skip_word(s);
    *++s->top = (struct frame){'<', {from, (size_t)(s->at - from)}};
}

static void pass_token(struct survey *s) {
    char c = *s->at++;
    if (isspace((unsigned char)c))
        return;
    if (c == '#' || (c == '/' && starts(s, "/"))) {
        skip_past(s, "\n");
        return;
    }
    if (c == '/' && starts(s, "*")) {
        s->at++;
        skip_past(s, "*/");
        return;
    }
    s->tokens++;
    if (is_in_word(c)) {
        skip_word(s);
    } else if (c == '"') {
        *++s->top = (struct frame){.opener = c};
    } else if (c == '<' && starts(s, "<")) {
        open_heredoc(s);
    } else if (c == '[' || c == '{' || c == '(') {
        *++s->top = (struct frame){.opener = c};
        s->nesting++;
        s->elements = s->open_lists ? s->elements : 0;
        s->open_lists += c == '[';
    } else if ((c == ']' || c == '}' || c == ')') && s->nesting > 0) {
        s->open_lists -= s->top->opener == '[';
        s->top--, s->nesting--;
    } else if (c == ',' && s->top->opener == '[') {
        s->elements++;
    }
}

enum dv_survey_result dv_survey(struct dv_slice text, bool json, struct dv_survey_limits limits,
                                size_t *where) {
    /* Each level has at most one string or heredoc open inside it. */
    struct frame *frames = dv_alloc(2 * (limits.nesting + 2), sizeof *frames);
    struct survey s = {.at = text.data, .end = text.data + text.len, .json = json, .top = frames};
    enum dv_survey_result result = DV_WITHIN_LIMITS;
    while (s.at < s.end && result == DV_WITHIN_LIMITS) {
        if (s.top->opener == '"' || s.top->opener == '<')
            pass_text(&s);
        else
            pass_token(&s);
        result = s.tokens > limits.tokens       ? DV_PAST_TOKENS
                 : s.nesting > limits.nesting   ? DV_PAST_NESTING
                 : s.elements > limits.elements ? DV_PAST_ELEMENTS
                                                : DV_WITHIN_LIMITS;
    }
    *where = (size_t)(s.at - text.data);
    free(frames);
    return result;
}
