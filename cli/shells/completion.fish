function __shoal_complete
  set -l words (commandline --current-process --cut-at-cursor --tokenize)
  set -l current (commandline --current-token --cut-at-cursor)
  $words[1] --complete $words[2..] "$current" 2>/dev/null
end
complete --command shoal --arguments '(__shoal_complete)'
