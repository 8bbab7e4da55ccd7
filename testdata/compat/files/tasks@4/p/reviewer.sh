agentflow report finding --json --title 'The greeting is rude' --location src/greeting:1 --reproduce 'read it'
