#!/bin/bash
# A config as PBS Professional jobs: ./pbs.sh CONFIG.toml [JOBS]
# Not run: this example has not been tried on a real PBS.
set -euo pipefail
export CONFIG="$(realpath "$1")" JOBS="${2:-16}"
options=(-V -l select=1:ncpus=4:mem=8gb -l walltime=02:00:00)

train=$(qsub "${options[@]}" -N photoz-train <<< 'photoz run "$CONFIG" --train-only')
predict=$(qsub "${options[@]}" -N photoz-predict -r y -J "1-$JOBS" -W "depend=afterok:$train" \
    <<< 'photoz run "$CONFIG" --shard "$PBS_ARRAY_INDEX/$JOBS"')
qsub "${options[@]}" -N photoz-merge -W "depend=afterany:$predict" <<< 'photoz merge "$CONFIG"'
