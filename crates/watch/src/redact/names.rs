//! Which names are a secret's, and which words stand where its value would.

use super::looks::is_one_of;

/// How sure a name makes us that a value beside it is a secret, the surest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// It only has a secret's word in it, as `DB_PASSWORD_PROD` does.
    Mention,
    /// It often names something else, as `CACHE_KEY` does.
    Vague,
    /// It has harmless uses, as in "unexpected token: foo".
    Doubtful,
    Sure,
}

/// Every name below holds one of these, which spares most words the other tests.
const STEMS: [&str; 8] = [
    "pass", "pw", "secret", "token", "key", "auth", "sess", "cred",
];
/// How a name ends, without its punctuation and in small letters. The first that fits counts.
#[rustfmt::skip]
const ENDINGS: [(Name, &str); 4] = [
    (Name::Sure, "password passwd passphrase apikey secretkey secretaccesskey accountkey clientsecret accesstoken \
                  refreshtoken authtoken"),
    (Name::Doubtful, "secret token secretkeybase"),
    (Name::Vague, "privatekey accesskey sessionid"),
    (Name::Mention, "signingkey encryptionkey masterkey licensekey appkey authkey clientkey sessionkey subscriptionkey \
                     authorization keydata dbpass storepass keypass requirepass masterauth sessid"),
];
/// The same in exactly this spelling.
const EXACT_ENDINGS: [(Name, &str); 2] = [
    (Name::Doubtful, "_PASS _PWD"),
    (Name::Vague, "_KEY _auth _session"),
];
/// Anywhere in a name, these make it a [`Name::Mention`].
const WORDS: &str =
    "password passwd passphrase pass pwd pw secret token apikey credential credentials creds";
/// Unless the name goes on to say that it holds something about the secret.
const DESCRIBING: &str =
    "id ids name names file path dir url uri arn ref type count length hash version sha digest";
/// What logs and code say about a secret, in the place of its value.
const REMARKS: &str = "auth authentication await cannot empty expired failed false header hidden incorrect invalid is \
    missing must new nil no none not null ok passed password redacted required should str string token too true \
    undefined unset yes";

pub fn is_remark(word: &str) -> bool {
    is_one_of(word, REMARKS)
}

/// The names that count only as a parameter of a URL or a connection string.
pub fn kind_of_parameter(name: &str) -> Option<Name> {
    let vague = "auth code key sig signature x-amz-signature x-goog-signature";
    if is_one_of(name, "pass pwd") {
        return Some(Name::Sure);
    }
    is_one_of(name, vague).then_some(Name::Vague)
}

/// `api_key`, `API-KEY` and `apiKey` are one name.
pub fn kind_of(name: &str) -> Option<Name> {
    let letters = name.replace(['_', '-'], "").to_ascii_lowercase();
    if !STEMS.iter().any(|stem| letters.contains(stem)) || letters.ends_with("publickey") {
        return None;
    }
    let by_ending = |spelling: &str, table: &[(Name, &str)]| {
        let fits =
            |(_, endings): &&(Name, &str)| endings.split(' ').any(|end| spelling.ends_with(end));
        table.iter().find(fits).map(|(kind, _)| *kind)
    };
    if let Some(kind) = by_ending(&letters, &ENDINGS).max(by_ending(name, &EXACT_ENDINGS)) {
        return Some(kind);
    }
    let words = words(name);
    // These two are a test's result and the shell's folder.
    let is_mention = !["PASS", "PWD"].contains(&name)
        && (words.iter().any(|word| is_one_of(word, WORDS))
            || letters.contains("apikey")
            || letters == "auth")
        && !words.last().is_some_and(|last| is_one_of(last, DESCRIBING));
    is_mention.then_some(Name::Mention)
}

fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for part in name.split(['_', '-']) {
        let is_same_word =
            |one: &u8, next: &u8| !(one.is_ascii_lowercase() && next.is_ascii_uppercase());
        words.extend(
            part.as_bytes()
                .chunk_by(is_same_word)
                .flat_map(str::from_utf8),
        );
    }
    words
}
