#include "config/web_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "config/settings.h"
#include "config/yaml_document.h"

namespace topdown {
namespace {

using Names = std::vector<std::string>;
using Version = WebConfig::TlsVersion;
using namespace std::string_view_literals;

constexpr std::size_t kMaxPemBytes = std::size_t{1} << 20;
constexpr int kMaxBcryptCost = 20;  // about a minute for each check

constexpr std::array kVersions = {"TLS10"sv, "TLS11"sv, "TLS12"sv, "TLS13"sv};
constexpr std::array kCurves = {"CurveP256"sv, "CurveP384"sv, "CurveP521"sv, "X25519"sv};
constexpr std::array kClientAuthTypes = {
    "NoClientCert"sv,      "RequestClientCert"sv,       "RequireAnyClientCert"sv,
    "RequireClientCert"sv, "VerifyClientCertIfGiven"sv, "RequireAndVerifyClientCert"sv};
// Those that Go takes for secure, or did until its version 1.22.
constexpr std::array kCipherSuites = {"TLS_AES_128_GCM_SHA256"sv,
                                      "TLS_AES_256_GCM_SHA384"sv,
                                      "TLS_CHACHA20_POLY1305_SHA256"sv,
                                      "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"sv,
                                      "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"sv,
                                      "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA"sv,
                                      "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"sv,
                                      "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"sv,
                                      "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA"sv,
                                      "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"sv,
                                      "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA"sv,
                                      "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"sv,
                                      "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"sv,
                                      "TLS_RSA_WITH_AES_128_CBC_SHA"sv,
                                      "TLS_RSA_WITH_AES_128_GCM_SHA256"sv,
                                      "TLS_RSA_WITH_AES_256_CBC_SHA"sv,
                                      "TLS_RSA_WITH_AES_256_GCM_SHA384"sv};

// The keys that each section may hold.
const std::map<std::string, Names> kKeys = {
    {"", {"tls_server_config", "http_server_config", "basic_auth_users", "rate_limit"}},
    {"tls_server_config",
     {"cert", "cert_file", "key", "key_file", "client_ca", "client_ca_file", "client_auth_type",
      "client_allowed_sans", "min_version", "max_version", "cipher_suites", "curve_preferences",
      "prefer_server_cipher_suites"}},
    {"http_server_config", {"http2", "headers"}},
    {"http_server_config.headers",
     {"Content-Security-Policy", "Strict-Transport-Security", "X-Content-Type-Options",
      "X-Frame-Options", "X-XSS-Protection"}},
    {"rate_limit", {"interval", "burst"}}};

std::string advice_for_unknown(const std::string& name, const Names& known) {
  for (const auto& [section, keys] : kKeys) {
    if (std::find(keys.begin(), keys.end(), name) == keys.end()) continue;
    return fmt::format("; it belongs {}. Check the indentation, which must be spaces",
                       section.empty() ? "at the top" : "under " + section);
  }
  std::string advice = did_you_mean(name, known);
  return advice.empty() ? fmt::format("; expected one of {}", fmt::join(known, ", ")) : advice;
}

// A key of the file with its value, which is null if the key is missing.
struct Entry {
  const std::filesystem::path& file;
  std::string key;  // with its sections; empty for the whole file
  YAML::Mark mark;
  YAML::Node node;
  bool is_written = true;

  [[noreturn]] void fail(std::string_view message) const {
    fail_at(file, mark, fmt::format("{}: {}", key.empty() ? "the file" : printable(key), message));
  }

  bool is_set() const { return !node.IsNull() && !(node.IsScalar() && node.Scalar().empty()); }

  const std::string& text() const {
    if (!node.IsScalar()) fail("expected a single value");
    return node.Scalar();
  }

  // After an unclosed quote, or indented as deep as PEM text, later keys become part of a value.
  void refuse_swallowed_keys() const {
    if (!node.IsScalar()) return;
    for (const auto& section : kKeys) {
      for (const std::string& name : section.second) {
        if (name.find('_') == std::string::npos) continue;  // such words can occur in any text
        if (node.Scalar().find(name + ":") == std::string::npos) continue;
        fail(fmt::format("the value takes in the key {}; check the quotes and the indentation",
                         name));
      }
    }
  }

  // Calls a conversion of Value.
  template <typename Convert, typename... Arguments>
  auto as(Convert convert, const Arguments&... arguments) const {
    const std::string& scalar = text();
    try {
      return std::invoke(convert, Value(scalar, file.parent_path()), arguments...);
    } catch (const Error& error) {
      fail(error.what());
    }
  }

  std::vector<Entry> items() const {
    if (!node.IsSequence() && !node.IsNull()) fail("expected a list, as in [a, b]");
    if (node.size() > kMaxListEntries) {
      fail(fmt::format("expected at most {} entries", kMaxListEntries));
    }
    std::vector<Entry> items;
    for (const auto& item : node) {
      items.push_back({file, key, item.IsNull() ? mark : item.Mark(), item});
      items.back().refuse_swallowed_keys();
    }
    return items;
  }

  // Holds every key that kKeys allows here, so that at() finds those that the file leaves out.
  std::map<std::string, Entry> members() const {
    if (!node.IsMap() && !node.IsNull()) {
      fail("expected lines of \"key: value\", with a space after the colon");
    }
    const std::string prefix = key.empty() ? "" : key + ".";
    const auto known = kKeys.find(key);
    std::map<std::string, Entry> members;
    for (const auto& pair : node) {
      if (!pair.first.IsScalar()) fail_at(file, pair.first.Mark(), "expected a key");
      const std::string name = pair.first.Scalar();
      const Entry entry{file, prefix + name, pair.first.Mark(), pair.second};
      if (known != kKeys.end() &&
          std::count(known->second.begin(), known->second.end(), name) == 0) {
        entry.fail("unknown key" + advice_for_unknown(name, known->second));
      }
      if (const auto [first, is_new] = members.emplace(name, entry); !is_new) {
        entry.fail(fmt::format("duplicate key, first set on line {}", first->second.mark.line + 1));
      }
    }
    if (known == kKeys.end()) return members;
    for (const std::string& name : known->second) {
      members.emplace(name,
                      Entry{file, prefix + name, mark, YAML::Node(YAML::NodeType::Null), false});
      members.at(name).refuse_swallowed_keys();
    }
    return members;
  }
};

using Section = std::map<std::string, Entry>;

// From the key NAME_file, or else from NAME.
std::optional<WebConfig::Pem> read_pem(const Section& tls, const std::string& name) {
  if (const Entry& path = tls.at(name + "_file"); path.is_set()) {
    if (path.text().find("-----BEGIN") != std::string::npos) {
      path.fail("expected a path; PEM text belongs under " + name);
    }
    return path.as([](const Value& value) {
      return WebConfig::Pem{value.path(), read_file(value.path(), kMaxPemBytes)};
    });
  }
  const Entry& text = tls.at(name);
  if (!text.is_set()) return std::nullopt;
  return WebConfig::Pem{fmt::format("{}: {}", text.file.string(), text.key), text.text()};
}

WebConfig::Clients read_clients(const Section& tls) {
  const Entry& type_entry = tls.at("client_auth_type");
  const std::string type =
      type_entry.is_set() ? type_entry.as(&Value::one_of, kClientAuthTypes) : "NoClientCert";
  WebConfig::Clients clients{.asked = type != "NoClientCert",
                             .required = type.starts_with("Require"),
                             .verified = type.find("Verify") != std::string::npos,
                             .authorities = read_pem(tls, "client_ca")};
  const Entry& names = tls.at("client_allowed_sans");
  for (const Entry& name : names.items()) clients.names.insert(name.as(&Value::nonempty, "a name"));
  if (names.is_set() && clients.names.empty()) names.fail("an empty list would refuse everyone");
  clients.required |= names.is_set();
  for (const char* key : {"client_ca_file", "client_ca", "client_allowed_sans"}) {
    if (clients.asked || !tls.at(key).is_set()) continue;
    tls.at(key).fail("has no effect alone; set client_auth_type: RequireAndVerifyClientCert");
  }
  return clients;
}

Version read_version(const Entry& entry, Version preset) {
  if (!entry.is_set()) return preset;
  const std::string name = entry.as(&Value::one_of, kVersions);
  return static_cast<Version>(std::find(kVersions.begin(), kVersions.end(), name) -
                              kVersions.begin());
}

void read_protocol(const Section& keys, WebConfig::Tls& tls) {
  const Entry& newest = keys.at("max_version");
  tls.min_version = read_version(keys.at("min_version"), tls.min_version);
  tls.max_version = read_version(newest, tls.max_version);
  if (tls.max_version < Version::k12) newest.fail("versions before TLS12 are not supported");
  if (tls.max_version < tls.min_version) newest.fail("is below min_version");

  const Entry& suites = keys.at("cipher_suites");
  for (const Entry& item : suites.items()) {
    std::string name = item.as(&Value::one_of, kCipherSuites);
    // As in Go, those of TLS 1.3 may be listed but are always on.
    if (name.find("_WITH_") != std::string::npos) tls.cipher_suites.push_back(std::move(name));
  }
  if (suites.node.size() > 0 && tls.cipher_suites.empty()) {
    if (tls.max_version < Version::k13) suites.fail("has no suite that max_version allows");
    tls.min_version = Version::k13;
  }
  for (const Entry& item : keys.at("curve_preferences").items()) {
    std::string name = item.as(&Value::one_of, kCurves);
    if (name.starts_with("CurveP")) name.replace(0, "CurveP"sv.size(), "P-");
    if (std::count(tls.curves.begin(), tls.curves.end(), name) == 0) tls.curves.push_back(name);
  }
  if (const Entry& prefer = keys.at("prefer_server_cipher_suites"); prefer.is_set()) {
    tls.prefer_server_cipher_suites = prefer.as(&Value::boolean);
  }
}

std::optional<WebConfig::Tls> read_tls(const Entry& section) {
  const Section keys = section.members();
  if (section.node.size() == 0) return std::nullopt;
  const auto demand = [&](const std::string& name) {
    const auto pem = read_pem(keys, name);
    if (!pem) section.fail(fmt::format("expected {0}_file or {0}", name));
    return *pem;
  };
  WebConfig::Tls tls{.clients = read_clients(keys)};
  read_protocol(keys, tls);
  tls.certificate = demand("cert");
  tls.key = demand("key");
  return tls;
}

std::map<std::string, std::string> read_headers(const Entry& section) {
  const Section keys = section.members();
  // Only HTTP/1.1 is spoken, which every client falls back to.
  if (keys.at("http2").is_set()) keys.at("http2").as(&Value::boolean);
  std::map<std::string, std::string> headers;
  for (const auto& [name, entry] : keys.at("headers").members()) {
    if (!entry.is_set()) continue;
    const std::string value = entry.as(&Value::nonempty, "a header's value");
    if (std::any_of(value.begin(), value.end(), [](unsigned char c) { return c < ' '; })) {
      entry.fail("expected one line, without control characters");
    }
    if (name == "X-Frame-Options") entry.as(&Value::one_of, std::array{"deny"sv, "sameorigin"sv});
    if (name == "X-Content-Type-Options" && value != "nosniff") entry.fail("expected nosniff");
    headers[name] = value;
  }
  return headers;
}

// The cost of a hash such as "$2y$10$" and 53 letters, or nothing if it is malformed.
std::optional<std::uint64_t> bcrypt_cost(std::string_view hash) {
  constexpr auto kBcryptLetters =
      "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"sv;
  const auto kind = hash.substr(0, 4);
  if (hash.size() != 60 || (kind != "$2a$" && kind != "$2b$" && kind != "$2y$") || hash[6] != '$' ||
      hash.find_first_not_of(kBcryptLetters, 7) != std::string_view::npos) {
    return std::nullopt;
  }
  return parse_unsigned(hash.substr(4, 2));
}

WebConfig::Users read_users(const Entry& section) {
  WebConfig::Users users;
  for (const auto& [name, entry] : section.members()) {
    if (name.find(':') != std::string::npos) {  // what follows it may be a password
      fail_at(entry.file, entry.mark,
              "basic_auth_users: expected \"name: hash\", with a space after the only colon");
    }
    const std::string_view hash = entry.node.IsScalar() ? trim(entry.text()) : "";
    const auto cost = bcrypt_cost(hash);
    if (!cost) {
      entry.fail(
          "expected a bcrypt hash: 60 characters that start with $2a$, $2b$ or $2y$; make one "
          "with htpasswd -nBC 10 NAME, and keep the shell from expanding its $ signs");
    }
    if (*cost < 4 || *cost > kMaxBcryptCost) {
      entry.fail(fmt::format("expected a bcrypt cost from 4 to {}, got {}", kMaxBcryptCost, *cost));
    }
    users[name] = hash;
  }
  return users;
}

WebConfig::RateLimit read_rate_limit(const Entry& section) {
  const Section keys = section.members();
  WebConfig::RateLimit limit;
  if (const Entry& interval = keys.at("interval"); interval.is_set()) {
    limit.interval = interval.as(&Value::duration, "0s", "1h");
  }
  if (keys.at("burst").is_set()) limit.burst = keys.at("burst").as(&Value::number, 0, 1'000'000);
  if (limit.interval.count() > 0 && limit.burst == 0) {
    keys.at("burst").fail("expected at least 1, or every request would be refused");
  }
  return limit;
}

// The exporters take these for absent, so they are no errors.
Names find_empty_guards(const Section& sections) {
  Names warnings;
  const auto check = [&](const Entry& entry, const char* effect) {
    const bool is_empty = !entry.is_set() || (entry.node.IsMap() && entry.node.size() == 0);
    if (!entry.is_written || !is_empty) return;
    warnings.push_back(fmt::format("{}:{}: {} is empty, so {}", entry.file.string(),
                                   entry.mark.line + 1, entry.key, effect));
  };
  const Section tls = sections.at("tls_server_config").members();
  check(sections.at("tls_server_config"), "there is no TLS");
  check(tls.at("client_auth_type"), "no client certificate is asked for");
  check(tls.at("client_allowed_sans"), "a client may have any name");
  check(sections.at("basic_auth_users"), "no password is asked for");
  return warnings;
}

}  // namespace

WebConfig read_web_config(const std::filesystem::path& file) {
  const YAML::Node root = load_yaml_document(file);
  const Section sections = Entry{file, "", root.Mark(), root}.members();
  return {.file = file,
          .tls = read_tls(sections.at("tls_server_config")),
          .users = read_users(sections.at("basic_auth_users")),
          .headers = read_headers(sections.at("http_server_config")),
          .rate_limit = read_rate_limit(sections.at("rate_limit")),
          .empty_guards = find_empty_guards(sections)};
}

std::function<WebConfig()> web_config_reader(const Config::Web& web) {
  if (!web.config_file) return {};
  return [file = *web.config_file] { return read_web_config(file); };
}

}  // namespace topdown
