#include "core/base/regex.h"

#include "core/base/buf.h"
#include "core/base/memory.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

enum {
    LONGEST_PATTERN = 16384,
    MOST_REPEATS = 1000,
    BASE_STEPS = 1000000,
    STEPS_PER_BYTE = 32,
    MOST_STEPS = 30000000,
    HEAP_KIB = 32768,
};

struct dv_regex {
    pcre2_code *code;
    pcre2_match_context *context;
    pcre2_match_data *found;
    struct dv_slice text;
    size_t start;    /* of the next attempt */
    size_t last_end; /* of the last match, or PCRE2_UNSET */
    size_t position; /* at the last step */
    size_t steps, most_steps;
};

/* Translation. The two syntaxes mostly agree, so the pattern is copied piece by piece. */

struct translation {
    const char *at; /* in a copy that ends with NUL */
    struct dv_buf out;
    struct dv_error *err;
};

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool copy(struct translation *t, size_t len) {
    dv_buf_append(&t->out, t->at, len);
    t->at += len;
    return true;
}

static bool replace(struct translation *t, size_t len, const char *text) {
    dv_buf_text(&t->out, text);
    t->at += len;
    return true;
}

static bool refuse(const struct translation *t, const char *what, size_t len) {
    return dv_fail(t->err, "%s: `%.*s`", what, (int)len, t->at);
}

static bool copy_through(struct translation *t, const char *closer) {
    const char *end = strstr(t->at, closer);
    return copy(t, end ? (size_t)(end - t->at) + strlen(closer) : strlen(t->at));
}

static bool translate_escape(struct translation *t, bool in_class) {
    char letter = t->at[1];
    if (!letter)
        return dv_fail(t->err, "trailing backslash at end of expression");
    if (letter == 'v')
        return replace(t, 2, "\\x0B");
    if (letter == 'Q' && !in_class)
        return copy_through(t, "\\E");
    if (is_one_of(letter, "pPx") && t->at[2] == '{')
        return copy_through(t, "}");
    if (is_one_of(letter, "pP") && t->at[2])
        return copy(t, 3);
    if (letter == '0' || (is_one_of(letter, "1234567") && is_one_of(t->at[2], "01234567"))) {
        int digits = (int)strspn(t->at + 1, "01234567");
        digits = digits > 3 ? 3 : digits;
        dv_buf_printf(&t->out, "\\o{%.*s}", digits, t->at + 1);
        return replace(t, 1 + (size_t)digits, "");
    }
    if (ispunct((unsigned char)letter) || is_one_of(letter, " afnrtxdDsSwW") ||
        (!in_class && is_one_of(letter, "AbBz")))
        return copy(t, 2);
    return refuse(t, "invalid escape sequence", isascii(letter) ? 2 : 1);
}

static bool translate_class(struct translation *t) {
    copy(t, t->at[1] == '^' ? 2 : 1);
    for (bool first = true, after_set = false; first || *t->at != ']'; first = false) {
        bool named = t->at[0] == '[' && t->at[1] == ':' && strstr(t->at, ":]");
        bool is_set = named || (t->at[0] == '\\' && is_one_of(t->at[1], "dDsSwWpP"));
        if (!*t->at)
            return dv_fail(t->err, "missing closing ]");
        if (named)
            copy_through(t, ":]");
        else if (is_one_of(*t->at, "[]:.=") || (*t->at == '-' && after_set))
            replace(t, 1, (char[]){'\\', *t->at, '\0'});
        else if (!(*t->at == '\\' ? translate_escape(t, true) : copy(t, 1)))
            return false;
        after_set = is_set;
    }
    return copy(t, 1);
}

static bool translate_group(struct translation *t) {
    if (t->at[1] == '*')
        return refuse(t, "missing argument to repetition operator", 2);
    if (t->at[1] != '?')
        return copy(t, 1);
    size_t flags = 2 + strspn(t->at + 2, "imsU-"), name = t->at[2] == 'P' ? 3 : 2;
    if (is_one_of(t->at[flags], ":)"))
        return copy(t, flags + 1);
    if (t->at[name] == '<' && !is_one_of(t->at[name + 1], "=!"))
        return copy(t, name + 1);
    return refuse(t, "invalid or unsupported Perl syntax", isascii(t->at[2]) ? 3 : 2);
}

/* The length of the repetition operator at `at`, or 0. */
static size_t measure_repeat(const char *at, unsigned long *count) {
    if (*at != '{' || !isdigit((unsigned char)at[1]))
        return is_one_of(*at, "*+?");
    char *end = NULL;
    *count = strtoul(at + 1, &end, 10);
    if (*end == ',' && isdigit((unsigned char)*++end))
        *count = strtoul(end, &end, 10);
    return *end == '}' ? (size_t)(end - at) + 1 : 0;
}

static bool translate_piece(struct translation *t) {
    unsigned long count = 0;
    size_t repeat = measure_repeat(t->at, &count);
    if (repeat && count > MOST_REPEATS)
        return refuse(t, "invalid repeat count", repeat);
    if (repeat && t->at[repeat] == '+')
        return refuse(t, "invalid nested repetition operator", repeat + 1);
    if (repeat)
        return copy(t, repeat);
    switch (*t->at) {
    case '\\':
        return translate_escape(t, false);
    case '[':
        return translate_class(t);
    case '(':
        return translate_group(t);
    case '{':
        return replace(t, 1, "\\{");
    default:
        return copy(t, 1);
    }
}

static pcre2_code *compile(struct dv_slice pattern, struct dv_error *err) {
    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX |
                             PCRE2_DUPNAMES | PCRE2_AUTO_CALLOUT;
    int fault = 0;
    size_t offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern.data, pattern.len, options, &fault, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[200];
        pcre2_get_error_message(fault, message, sizeof message);
        dv_fail(err, "%s", (const char *)message);
    }
    return code;
}

/* Matching. PCRE2's own limit starts afresh at each position and does not count the characters
 * that a loop runs over, so steps are counted here. */

static int take_step(pcre2_callout_block *step, void *data) {
    struct dv_regex *regex = data;
    size_t now = step->current_position;
    regex->steps += 1 + (now > regex->position ? now - regex->position : 0);
    regex->position = now;
    return regex->steps > regex->most_steps ? PCRE2_ERROR_MATCHLIMIT : 0;
}

struct dv_regex *dv_regex_compile(struct dv_slice pattern, struct dv_error *err) {
    if (pattern.len > LONGEST_PATTERN || memchr(pattern.data, '\0', pattern.len)) {
        dv_fail(err, "a pattern must have at most %d bytes, and no NUL", LONGEST_PATTERN);
        return NULL;
    }
    char *text = dv_copy(pattern.data, pattern.len);
    struct translation t = {.at = text, .err = err};
    bool ok = true;
    while (ok && *t.at)
        ok = translate_piece(&t);
    pcre2_code *code = ok ? compile(dv_buf_slice(&t.out), err) : NULL;
    dv_buf_free(&t.out);
    free(text);
    if (!code)
        return NULL;

    struct dv_regex *regex = dv_alloc(1, sizeof *regex);
    regex->code = code;
    regex->context = pcre2_match_context_create(NULL);
    regex->found = pcre2_match_data_create_from_pattern(code, NULL);
    if (!regex->context || !regex->found)
        abort();
    pcre2_set_callout(regex->context, take_step, regex);
    pcre2_set_heap_limit(regex->context, HEAP_KIB);
    return regex;
}

void dv_regex_free(struct dv_regex *regex) {
    if (!regex)
        return;
    pcre2_match_data_free(regex->found);
    pcre2_match_context_free(regex->context);
    pcre2_code_free(regex->code);
    free(regex);
}

void dv_regex_search(struct dv_regex *regex, struct dv_slice text) {
    size_t steps = BASE_STEPS + STEPS_PER_BYTE * text.len;
    regex->text = text.data ? text : DV_SLICE("");
    regex->start = regex->position = regex->steps = 0;
    regex->last_end = PCRE2_UNSET;
    regex->most_steps = steps < MOST_STEPS ? steps : MOST_STEPS;
}

static size_t after_character(struct dv_slice text, size_t at) {
    do
        at++;
    while (at < text.len && (text.data[at] & 0xC0) == 0x80);
    return at;
}

enum dv_regex_result dv_regex_next(struct dv_regex *regex) {
    while (regex->start <= regex->text.len) {
        int status =
            pcre2_match(regex->code, (PCRE2_SPTR)regex->text.data, regex->text.len, regex->start,
                        regex->start ? PCRE2_NO_UTF_CHECK : 0, regex->found, regex->context);
        if (status == PCRE2_ERROR_NOMATCH)
            break;
        if (status <= PCRE2_ERROR_UTF8_ERR1 && status >= PCRE2_ERROR_UTF8_ERR21)
            return DV_REGEX_NOT_UTF8;
        if (status < 0)
            return DV_REGEX_TOO_COSTLY;
        const size_t *span = pcre2_get_ovector_pointer(regex->found);
        regex->start = span[0] == span[1] ? after_character(regex->text, span[1]) : span[1];
        /* As in Go, an empty match right after another match does not count. */
        if (span[1] != regex->last_end) {
            regex->last_end = span[1];
            return DV_REGEX_MATCH;
        }
    }
    return DV_REGEX_END;
}

bool dv_regex_test(struct dv_regex *regex, struct dv_slice text) {
    dv_regex_search(regex, text);
    return dv_regex_next(regex) == DV_REGEX_MATCH;
}

size_t dv_regex_steps(const struct dv_regex *regex) {
    return regex->steps;
}

size_t dv_regex_group_count(const struct dv_regex *regex) {
    return pcre2_get_ovector_count(regex->found);
}

struct dv_slice dv_regex_group(const struct dv_regex *regex, size_t group) {
    const size_t *spans = pcre2_get_ovector_pointer(regex->found);
    if (group >= dv_regex_group_count(regex) || spans[2 * group] == PCRE2_UNSET)
        return (struct dv_slice){0};
    return (struct dv_slice){regex->text.data + spans[2 * group],
                             spans[2 * group + 1] - spans[2 * group]};
}

size_t dv_regex_group_named(const struct dv_regex *regex, const char *name) {
    int number = pcre2_substring_number_from_name(regex->code, (PCRE2_SPTR)name);
    return number > 0 ? (size_t)number : 0;
}
