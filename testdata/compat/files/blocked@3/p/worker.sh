set -e
echo begun >src/notes
agentflow report checkpoint --json --phase writing --next-action 'ask for the schema' --changed-files src/notes \
	--completed-evidence 'the notes exist' --blocker 'no schema' --last-check 'none yet' --remaining-risk 'it may differ' --session-hash abc123
agentflow report task --json --key french --title 'Greet in French' --description 'For Paris' --acceptance 'it says bonjour' --owns src
agentflow report blocked --json --reason 'no schema' --next 'add it'
