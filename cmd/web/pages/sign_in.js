// Signing in with a token or through an OIDC provider, and the token that is in use.
import { put, token } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { SIGN_IN_PAGE } from "../lib/links.js";
import { useQuery } from "../lib/live.js";
import { navigate, place } from "../lib/router.js";
import { session, signIn, updateSession } from "../lib/session.js";
import { remembered } from "../lib/store.js";
import { h, useEffect } from "../lib/view.js";
import { Action, Field } from "../parts/controls.js";
import { Card, Empty, Facts, Notice, Page } from "../parts/layout.js";
import { Table } from "../parts/table.js";
import { Tag, Time } from "../parts/values.js";

/** What must be known when the provider sends the browser back. */
const pendingLogin = remembered("sessionStorage", "login");
const RedirectURI = location.origin + SIGN_IN_PAGE;

/** @param {Error} error */
const fail = (error) => updateSession({ problem: sentence(error.message) });

/** The page to show once signed in: the one that was asked for, if this form stood in for it. */
const destination = () => (place.value.path === SIGN_IN_PAGE ? "/ui/" : location.pathname + location.search);

/** @param {string} AuthMethodName */
async function beginLogin(AuthMethodName) {
  const ClientNonce = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const { AuthURL } = await put("/v1/acl/oidc/auth-url", { AuthMethodName, ClientNonce, RedirectURI });
  if (!/^https?:/i.test(AuthURL)) throw new Error("The provider's address is not a web page.");
  pendingLogin.set(JSON.stringify({ AuthMethodName, ClientNonce, next: destination() }));
  location.assign(AuthURL);
}

/** @param {Record<string, string>} query what the provider sent the browser back with */
async function completeLogin({ code: Code, state: State, iss: Iss, error, error_description: description }) {
  const { next, ...login } = JSON.parse(pendingLogin.value || "{}");
  pendingLogin.set("");
  navigate(SIGN_IN_PAGE, { replace: true });
  if (!next) throw new Error("That sign-in was not begun in this tab. Please try again.");
  if (error) throw new Error(`The provider refused: ${description ?? error}`);
  await signIn(
    (await put("/v1/acl/oidc/complete-auth", { ...login, Code, State, Iss, RedirectURI })).SecretID,
  );
  navigate(next, { replace: true });
}

function SignInForm() {
  const methods = useQuery("/v1/acl/auth-methods").data ?? [];
  const providers = methods.filter((method) => method.Type === "OIDC");
  /** @param {any} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const next = destination();
    signIn(event.target.elements.secret.value.trim()).then(() => navigate(next, { replace: true }), fail);
  };
  return h(
    Card,
    h(
      "form.stack",
      { onsubmit },
      providers.map(({ Name }) => h(Action, { label: `Sign in with ${Name}`, run: () => beginLogin(Name) })),
      h(Field, {
        label: "Token",
        name: "secret",
        type: "password",
        required: true,
        autocomplete: "off",
        placeholder: "Secret ID",
        hint: ["Or run ", h("code", "drover ui -authenticate"), " in a shell that has one."],
      }),
      h("button.primary", "Sign in"),
    ),
  );
}

/** @param {{ rights: any }} props */
function Account({ rights }) {
  const held = rights.Token;
  const columns = [
    { title: "Scope", cell: (grant) => grant.Scope },
    { title: "Name", cell: (grant) => h("span.mono", [grant.Name, grant.Path].filter(Boolean).join(" : ")) },
    {
      title: "May",
      cell: (grant) =>
        h(
          "div.row",
          grant.Capabilities?.map((name) => h(Tag, name)),
        ),
    },
  ];
  const items = held && {
    Name: held.Name,
    Type: held.Type,
    Accessor: h("span.mono", held.AccessorID),
    Policies: held.Policies?.join(", "),
    Roles: held.Roles?.map((role) => role.Name).join(", "),
    Expires: held.ExpirationTime ? h(Time, { at: held.ExpirationTime }) : "never",
  };
  const empty = h(Empty, { title: rights.Unlimited ? "Everything" : "Nothing", icon: "shield" });
  return h(
    Page,
    { title: "Your token", actions: h(Action, { label: "Sign out", run: () => token.set("") }) },
    session.value.problem && h(Notice, { tone: "bad" }, session.value.problem),
    items && h(Card, h(Facts, { items })),
    h(Card, { title: "What it allows" }, h(Table, { columns, rows: rights.Grants, empty })),
  );
}

export default function SignIn() {
  const { rights, problem } = session.value;
  const { path, query } = place.value;
  useEffect(() => path === SIGN_IN_PAGE && query.state && completeLogin(query).catch(fail), []);
  if (!rights.Enabled) {
    const advice = "Whoever reaches an agent may do everything. The agent's acl block turns it on.";
    return h(
      Page,
      { title: "Sign in" },
      h(Empty, { title: "Access control is off", icon: "shield" }, advice),
    );
  }
  if (token.value) return h(Account, { rights });
  return h(
    "div.narrow",
    h(Page, { title: "Sign in" }, problem && h(Notice, { tone: "bad" }, problem), h(SignInForm)),
  );
}
