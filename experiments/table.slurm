#!/usr/bin/env bash
# One task of table.sh per array element. From the repository's root, for Table 2:
#
#   sbatch --array=0-$(($(experiments/table.sh 2 --list | wc -l) - 1)) experiments/table.slurm 2
#
# A pre-empted task saves on SIGTERM and resumes when it is requeued. When all are done,
# `experiments/table.sh 2` prints the table.
#SBATCH --job-name=parsimony
#SBATCH --gpus=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=2:00:00
#SBATCH --requeue
exec experiments/table.sh "$1" --task "$SLURM_ARRAY_TASK_ID" --device cuda "${@:2}"
