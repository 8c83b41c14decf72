#!/bin/bash
# The agent of the week. It mends only what its prompt reports, so a cause that Rostrum drops stays in the work.
set -eu
prompt=$(cat)
[[ $prompt =~ Feature\ ([0-9]+) ]]
n=${BASH_REMATCH[1]}
file=features/$n

if [[ ! -e $file ]]; then
  if ((n % 3 == 0)) && ! grep -qw "$n" menu; then sed -i.old "s/\$/ $n/" menu; fi
  { cat api; if ((n % 4 == 0)); then echo debugger; fi; } >"$file"
fi
if [[ $prompt == *"$file:debugger"* ]]; then sed -i.old /debugger/d "$file"; fi
if [[ $prompt == *"$file needs"* ]]; then sed -i.old "1s/.*/$(cat api)/" "$file"; fi
if [[ $prompt == *"Please document"* ]] && ! grep -q documented "$file"; then echo documented >>"$file"; fi
if grep -q '^<<<<<<<' menu; then
  entries=$(grep '^menu' menu | grep -oE '[0-9]+' | sort -nu | xargs)
  echo "menu $entries" >menu
fi
rm -f menu.old "$file.old"
echo "Feature $n is done."
