//go:build integration

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"agentflow/internal/testkit/modeltest"
)

func TestAnAgentsCredentialsAreNeitherLoggedNorCommitted(t *testing.T) {
	t.Parallel()
	for kind, brokered := range map[string]bool{"this run's token": true, "the value of $ANTHROPIC_API_KEY": false} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "agentflow.yaml", "provider: claude\nwrite: [src/]\nchecks: 'true'\n", "src/a", "").withTasks(true, "t-1")
			server := p.withModel("claude", modeltest.Shell(`echo "key=$ANTHROPIC_API_KEY$ANTHROPIC_AUTH_TOKEN" | tee src/a; agentflow report done`), modeltest.Say("ok"))
			args := []string{"launch", "t-1"}
			if !brokered {
				args = append(args, "--env", "ANTHROPIC_API_KEY", "--env", "ANTHROPIC_BASE_URL", "--allow-host", strings.TrimPrefix(server.URL, "http://"))
			}
			p.start(args...).exits(3).await("src/a holds " + kind)
			held := regexp.MustCompile(`key=(\S{20,})`).FindStringSubmatch(server.Last().Result(0))
			if held == nil {
				t.Fatal("the agent held no credential:", server.Last().Result(0))
			}
			stored := p.stored() + p.git("cat-file", "--batch-all-objects", "--batch") + p.task("t-1").Comments[0].Text
			want(t, "it is withheld", strings.Contains(stored, "key=[withheld]"), true)
			want(t, "it is stored", strings.Contains(stored, held[1]), false)
		})
	}
}

func TestANotificationHoldsNoSecret(t *testing.T) {
	t.Parallel()
	p := pullProject(t, false, "command: 'touch out/a'\nwrite: [out/]\nchecks: 'false "+passedSecret+"'\n", "t-1")
	config := p.root + "/home/.config/agentflow"
	p.write("../home/.config/agentflow/config.yaml", "notify: cat >> told\n")
	p.env = append(p.env, "THING="+passedSecret)
	p.pull("--env", "THING").start().ends(3)
	told, err := os.ReadFile(config + "/told")
	check(t, err)
	want(t, "the check is quoted", strings.Contains(string(told), "false [withheld]"), true)
	want(t, "the secret is stored", strings.Contains(p.stored(), passedSecret), false)
	want(t, "the secret is told", strings.Contains(string(told), passedSecret), false)
}
