package sandbox

import (
	"os"
	"testing"
)

// An image is shared and untrusted: its links lead nowhere, and it is never written.
func TestImageIsTheRoot(t *testing.T) {
	root := tree(t, map[string]string{"ws/src/": "", "outside/": ""})
	image := tree(t, map[string]string{
		"etc/motd": "pinned", "tmp": "->" + root + "/outside", "run": "->/etc", "proc": "->/etc", "dev": "->/etc", "usr": "->/etc",
	})
	for _, runtime := range []string{"runc", "crun"} {
		spec := specFor(t, root, Rule{Path: "ws/src", Access: Write})
		spec.Backend, spec.Runtime, spec.Image = OCI, runtime, image
		box := openBox(t, spec)
		want(t, "the image's files", shell(t, box, "cat /etc/motd; echo; ls /etc"), "pinned\nalternatives\nmotd")
		want(t, "a write to it", actIn(t, box, "write /etc/motd"), "EROFS")
		want(t, "a new file in it", actIn(t, box, "create /new"), "EROFS")
		want(t, "links left", shell(t, box, "echo x > /tmp/x; echo x > src/"+runtime+"; find / -maxdepth 1 -lname /etc"), "")
		want(t, "the work", content(root+"/ws/src/"+runtime), "x")
	}
	want(t, "the image", names(image)+", "+names(image+"/etc"), "dev etc proc run tmp usr, motd")
	want(t, "where its link leads", len(must(os.ReadDir(root+"/outside"))), 0)
}
