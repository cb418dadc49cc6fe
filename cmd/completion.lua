--- Names come from the cluster, where anyone may have chosen them, so no script lets its shell expand one.
local SCRIPTS = {
  bash = [=[
_drover() {
  local line=${COMP_LINE:0:COMP_POINT} word cut
  # Bash replaces only what follows the last = or : of a word.
  cut=${line##* }
  cut=${cut%"${cut##*[=:]}"}
  COMPREPLY=()
  while IFS= read -r word; do
    word=${word#"$cut"}
    # shellcheck disable=SC2088
    if [[ $word == '~/'* ]]; then printf -v word '~/%q' "${word:2}"; else printf -v word %q "$word"; fi
    COMPREPLY+=("$word")
  done < <(printf %s "$line" | command drover completion -line 2>/dev/null)
  [[ ${COMPREPLY[0]:-} != */ ]] || compopt -o nospace 2>/dev/null
  return 0
}
complete -F _drover drover
]=],
  zsh = [=[
#compdef drover
_drover() {
  local -a found
  found=(${(f)"$(print -rn -- "${words[1,CURRENT-1]} $PREFIX" | command drover completion -line 2>/dev/null)"})
  compadd -S '' -- ${(M)found:#*/}
  compadd -- ${found:#*/}
}
# As a file of $fpath this is the function's first call; otherwise it is being sourced.
if [[ ${funcstack[1]} == _drover ]]; then _drover "$@"; else compdef _drover drover; fi
]=],
  fish = [=[
complete -c drover -f -a '(printf %s (commandline -cp) | command drover completion -line 2>/dev/null)'
]=],
}

return {
  summary = "Print the script that lets a shell complete commands",
  usage = "[<shell>]",
  help = [[
With it, Tab completes commands, flags, files, and the names of jobs, nodes and other objects. Put one of
these in the file that your shell reads at its start:

  source <(drover completion bash)
  source <(drover completion zsh)
  drover completion fish | source]],
  offline = true,
  flags = {
    { "line", "bool", "Read a command line from standard input, and list what its last word could be." },
  },
  complete = function(args)
    return not args[1] and require("util.tables").keys(SCRIPTS) or nil
  end,
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(options, args, cli)
    if not options.line then
      return cli:write(SCRIPTS[args[1]] or cli:misuse("Name a shell: bash, fish or zsh"))
    end
    for _, word in ipairs(require("cmd.lib.completion").of(io.stdin:read("a") or "")) do
      cli:write(word .. "\n")
    end
  end,
}
