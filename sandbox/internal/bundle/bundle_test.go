package bundle

import (
	"encoding/json"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/view"
)

func entry(path string, access view.Access, kind view.Kind) view.Entry {
	return view.Entry{Path: path, Access: access, Kind: kind}
}

func render(c Config, entries ...view.Entry) (Bundle, error) {
	c.Steps = mounts.Render(view.New(entries), map[string]string{"/ws/build": "/upper"})
	return Render(c)
}

func TestConfigIsAsReviewed(t *testing.T) {
	b, err := render(Config{Role: "role", Image: "/images/one", Tasks: 100, FileSize: 1 << 20},
		entry("/bin", view.Read, view.Link),
		entry("/usr", view.Read, view.Folder),
		entry("/ws", view.Read, view.Folder),
		entry("/ws/.beads", view.Hidden, view.Folder),
		entry("/ws/.env", view.Hidden, view.File),
		entry("/ws/build", view.Scratch, view.Folder),
		entry("/ws/src", view.Write, view.Folder),
		entry("/ws/src/CLAUDE.md", view.Read, view.Link),
		entry("/ws/src/x/.git", view.Read, view.Folder),
	)
	config, jsonErr := json.MarshalIndent(b.Spec, "", "  ")
	if err != nil || jsonErr != nil {
		t.Fatal(err, jsonErr)
	}
	testenv.Generated(t, "testdata/oci/config.json", append(config, '\n'), "review the difference, and run this test with -rewrite")
}

// A runtime creates a mount point that has gone, and follows a link.
func TestTheRuntimeMountsNothingInAWritableFolderOfTheHost(t *testing.T) {
	for access, want := range map[view.Access]string{view.Read: "/ws /ws/build /ws/hidden/shown /ws/skill", view.Write: "/ws"} {
		skill := entry("/ws/skill", view.Read, view.Folder)
		skill.Source = "/store/skill"
		b, err := render(Config{}, entry("/ws", access, view.Folder), skill, entry("/ws/build", view.Scratch, view.Folder),
			entry("/ws/hidden", view.Hidden, view.Folder), entry("/ws/hidden/shown", view.Read, view.Folder), entry("/ws/link", view.Hidden, view.Link))
		var got []string
		for _, m := range b.Spec.Mounts {
			if strings.HasPrefix(m.Destination, "/ws") {
				got = append(got, m.Destination)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("with access %d: got %q, %v; want %s", access, got, err, want)
		}
	}
}

func TestANameThatIsNotUTF8IsNeverAltered(t *testing.T) {
	b, err := render(Config{}, entry("/ws", view.Read, view.Folder), entry("/ws/\xff", view.Write, view.Folder))
	if config, _ := json.Marshal(b.Spec); err != nil || strings.Contains(string(config), `\ufffd`) {
		t.Errorf("beneath another mount, which carries it: %v\n%s", err, config)
	}
	if _, err := render(Config{}, entry("/\xff", view.Read, view.Folder)); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("on the root: got %v", err)
	}
}
