package agentimports

// A review says why some symbols of one binary need no allowance, or which one
// they have. The reasons come from published sources and from the binaries'
// own strings. None was observed on a Mac.
type review struct{ binary, symbols, reason string }

const (
	claude = "@anthropic-ai/claude-code-darwin-arm64/claude"

	codexVendor   = "@openai/codex-darwin-arm64/vendor/aarch64-apple-darwin/"
	codex         = codexVendor + "bin/codex"
	codexCodeMode = codexVendor + "bin/codex-code-mode-host"
	codexGIO      = codexVendor + "codex-resources/voice/lib/libgio-2.0.0.dylib"

	copilot        = "@github/copilot-darwin-arm64/copilot"
	copilotNative  = copilot + " > package/prebuilds/darwin-arm64/"
	copilotRuntime = copilotNative + "runtime.node"
	copilotFoundry = copilot + " > package/foundry-local-sdk/node_modules/foundry-local-sdk/prebuilds/darwin-arm64/libfoundry_local.dylib"
)

const (
	storedLogin = "Denied. These store and read logins. A worker gets a token for the broker, and must not reach the user's logins."

	certificates = "Denied. These load the user's certificates for TLS. The agent reaches its model through the broker, over plain HTTP on loopback."

	dnsServers = "Denied. This lists the system's DNS servers. A worker resolves no names: the proxy does."

	systemProxy = "Denied. This reads the system's proxy settings, and a worker's proxy is in its environment. " +
		"The crate system-configuration panics on the denial before 0.7.0 (https://github.com/astral-sh/uv/issues/17484). "

	voice = "Denied. This library serves voice sessions, which an unattended run does not start."

	microsoftLogin = "Denied. This library signs in to a Microsoft account, which a worker must not do as the user."

	microsoftSymbols = `NSUserDefaults SecIdentityCopyCertificate SecIdentityCopyPreferred SecIdentityCopyPrivateKey SecIdentitySetPreferred
		SecItemAdd SecItemCopyMatching SecItemDelete SecItemUpdate SecKeyCreateRandomKey SecPKCS12Import`
)

var reviewed = []review{
	{claude, "SecItemAdd SecItemCopyMatching SecItemDelete SecItemUpdate", storedLogin},
	{claude, "SecTrustSettingsCopyTrustSettings", certificates},
	{claude, "dns_configuration_copy", dnsServers},
	{claude + " > voice-call.node", "CFPreferencesGetAppBooleanValue", voice},

	{codex, "CFPreferencesAppSynchronize CFPreferencesAppValueIsForced CFPreferencesCopyAppValue",
		"Allowed, for the domain com.openai.codex. Codex exits if it cannot synchronise that domain (openai/codex, codex-rs/config/src/loader/macos.rs)."},
	{codex, `SecItemCopyMatching SecItemDelete SecKeyCreateRandomKey SecKeychainAddGenericPassword SecKeychainCopyDomainDefault
		SecKeychainFindGenericPassword SecKeychainItemDelete SecKeychainItemFreeContent SecKeychainItemModifyAttributesAndData`, storedLogin},
	{codex, "SecItemImport SecTrustSettingsCopyCertificates SecTrustSettingsCopyTrustSettings",
		certificates + " A TLS connection of Codex's own needs SSL_CERT_FILE (https://github.com/deepcoldy/botmux/pull/1130)."},
	{codex, "SCDynamicStoreCopyProxies SCDynamicStoreCreateWithOptions", systemProxy + "This binary names 0.7.0."},
	{codexCodeMode, "SecTrustSettingsCopyCertificates SecTrustSettingsCopyTrustSettings", certificates},
	{codexCodeMode, "SCDynamicStoreCopyProxies SCDynamicStoreCreateWithOptions", systemProxy + "This binary names 0.7.0."},
	{codexGIO, "NSUserDefaults", voice},

	{copilot, "SecItemCopyMatching SecTrustSettingsCopyTrustSettings", certificates},
	{copilot, "dns_configuration_copy", dnsServers},
	{copilotRuntime, "CFPreferencesAppValueIsForced CFPreferencesCopyAppValue",
		"Denied. These read an administrator's managed settings. Neither call can report an error, so a denial looks like a Mac that has no such settings."},
	{copilotRuntime, `SecItemAdd SecItemCopyMatching SecItemDelete SecItemUpdate SecKeychainAddGenericPassword SecKeychainCopyDomainDefault
		SecKeychainFindGenericPassword SecKeychainItemFreeContent SecKeychainItemModifyAttributesAndData`, storedLogin},
	{copilotRuntime, `SecIdentityCopyCertificate SecIdentityCopyPreferred SecIdentityCopyPrivateKey SecIdentityCreateWithCertificate SecItemImport
		SecKeychainCreate SecTrustSettingsCopyCertificates SecTrustSettingsCopyTrustSettings SecTrustSettingsRemoveTrustSettings`,
		"Denied. These load certificates for TLS. Copilot fails its turn if it has a proxy and no root certificate, so its adapter names the system's file of them."},
	{copilotRuntime, "SCDynamicStoreCopyProxies SCDynamicStoreCreateWithOptions",
		systemProxy + "This binary names hyper-util 0.1.21, and that crate already required 0.7 at 0.1.19 (hyperium/hyper-util, Cargo.toml)."},
	{copilotNative + "cli-native.node", "NSUserDefaults", "Denied. The only key named beside it is AppleInterfaceStyle, which chooses a light or dark theme."},
	{copilotNative + "libOneAuthInterop.dylib", microsoftSymbols, microsoftLogin},
	{copilotNative + "libmsalruntime_arm64.dylib", microsoftSymbols, microsoftLogin},
	{copilotFoundry, "SCDynamicStoreCopyProxies", "Denied. This reads the system's proxy settings for Foundry Local, whose local models a worker does not use."},
}
