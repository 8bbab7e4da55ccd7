package toolchain

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatIsPlainlyMeantNamesAPreset(t *testing.T) {
	for word, want := range map[string]string{
		"go": "go", "Go": "go", "GOLANG": "go", "npm": "node", "Node.js": "node", "cargo": "rust", "pip": "python",
		"Maven": "java", "gradle": "java", "PNPM": "pnpm", "uv": "uv", "ruby": "", "": "",
	} {
		if got, ok := Canonical(word); got != want || ok != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", word, got, ok, want)
		}
	}
}

func TestAnImpliedPresetComesFirst(t *testing.T) {
	same(t, "names", WithImplied([]string{"uv", "go", "pnpm", "node", "yarn", "uv"}), "python", "uv", "go", "node", "pnpm", "yarn")
}

func TestDetect(t *testing.T) {
	const tested = `{"scripts":{"test":"vitest run"}}`
	for _, c := range []struct {
		dir, want string
		files     []string
	}{
		{".", "node: npm test", []string{"package.json", tested}},
		{".", "pnpm: pnpm test", []string{"package.json", tested, "pnpm-lock.yaml", ""}},
		{".", "yarn: yarn test", []string{"package.json", "\ufeff" + `{"packageManager":"yarn@4.1.0","scripts":{"test":"x"}}`, "pnpm-lock.yaml", ""}},
		{"a", "pnpm: pnpm test", []string{".git/HEAD", "", "pnpm-lock.yaml", "", "a/package.json", tested}},
		{"a", "node: npm test", []string{"pnpm-lock.yaml", "", "a/.git/HEAD", "", "a/package.json", tested}},
		{".", "uv: python3 -m pytest", []string{"uv.lock", "", "pyproject.toml", "pytest"}},
		{".", "java: mvn -B test", []string{"pom.xml", ""}},
		{".", "java: ./gradlew test", []string{"settings.gradle.kts", "", "gradlew", ""}},
	} {
		top := t.TempDir()
		fill(t, top, c.files...)
		names, commands := Detect(strings.TrimSuffix(top+"/"+c.dir, "/."))
		same(t, fmt.Sprint(c.files), []string{strings.Join(names, " ") + ": " + strings.Join(commands, "; ")}, c.want)
	}
}
