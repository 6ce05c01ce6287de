use super::{masked, masked_as_at_first, masked_name};

/// Arguments are separated by `|`.
fn words(line: &str) -> Vec<String> {
    line.split('|').map(String::from).collect()
}

fn mask(line: &str) -> String {
    masked(&words(line)).join("|")
}

#[test]
fn secrets_are_hidden_and_the_rest_is_kept() {
    for (line, shown) in [
        ("db|--password=a b&c|--port=1", "db|--password=***|--port=1"),
        ("db|--api-key|-abc|x", "db|--api-key|***|x"),
        ("env|PGPASSWORD=é|psql", "env|PGPASSWORD=***|psql"),
        ("java|-Ddb.authToken=x", "java|-Ddb.authToken=***"),
        (
            "redis-server|--requirepass|x",
            "redis-server|--requirepass|***",
        ),
        ("x|pg://me:p@ss@db:1/a", "x|pg://me:***@db:1/a"),
        ("x|--url=pg://me:a/b@db/a", "x|--url=pg://me:***@db/a"),
        ("git|https://abc@host/r", "git|https://***@host/r"),
        ("x|http://h/?a=1&sig=x&b=2", "x|http://h/?a=1&sig=***&b=2"),
        ("x|Server=a;Pwd=b c;Db=d", "x|Server=a;Pwd=***;Db=d"),
        (
            "curl|-H|Authorization: Bearer x|u",
            "curl|-H|Authorization: ***|u",
        ),
        (
            r#"x|{"secret": "a\"b", "n": 1}"#,
            r#"x|{"secret": "***", "n": 1}"#,
        ),
        (
            "sh|-c|TOKEN=x run --pass 'a b' -v",
            "sh|-c|TOKEN=*** run --pass '***' -v",
        ),
        ("sh|-c|run '--token=a b' -v", "sh|-c|run '--token=***' -v"),
        ("worker: --secret x idle", "worker: --secret *** idle"),
        ("x|use:ghp_0123456789abcdefghij", "x|use:***"),
        ("timeout|5|curl|-u|me:x|u", "timeout|5|curl|-u|***|u"),
        ("/bin/mysql|-px|db", "/bin/mysql|-p***|db"),
    ] {
        assert_eq!(mask(line), shown);
        assert_eq!(mask(shown), shown);
        assert_eq!(masked_as_at_first(&words(line)).join("|"), shown);
    }
}

#[test]
fn look_alikes_are_kept() {
    for line in [
        "db|--password-file=/run/p|--max-tokens=5|--monkey|yes",
        "psql|--no-password|app",
        "psql|--password|--host|db",
        "npm|https://host:8443/@scope/name|http://[::1]/@a",
        "test|auth::token::expires|auth:8080",
        "ssh|-p|22|me@host",
        "curl|--user-agent|me",
        "npm|run|auth:dev|--bypass=1|--hotKeys=on|npm:left-pad@1.3|mailto:me@a.example",
        "docker|run|acme/secret:1.2|redis:7@sha256:0a1b|-p|80:80",
        "scp|me@host:/srv/a@b|git@host:a/b.git|C:\\app\\@types",
        "sh|-c|mysql db; mkdir -p out; test $token == x",
        "env|npm_config_update_notifier=false|--token=",
    ] {
        assert_eq!(mask(line), line);
    }
}

/// `HIDE` marks each secret.
#[test]
fn added_shapes_are_hidden_and_the_first_edition_leaves_them() {
    for (line, shown) in [
        (
            "curl|-H|Authorization:Bearer HIDE|u",
            "curl|-H|Authorization:***|u",
        ),
        (
            "sh|-c|get -H 'X-Api-Key:HIDE HIDE' u",
            "sh|-c|get -H 'X-Api-Key:***' u",
        ),
        (
            "get -H Authorization:Bearer HIDE u",
            "get -H Authorization:*** u",
        ),
        ("x|Bearer HIDE", "x|Bearer ***"),
        (
            "x|--dbPass=HIDE|--sshKey|HIDE",
            "x|--dbPass=***|--sshKey|***",
        ),
        (
            "env|DBPASS=HIDE|TOKEN_2=HIDE|DB_PW=HIDE",
            "env|DBPASS=***|TOKEN_2=***|DB_PW=***",
        ),
        ("x|/password:HIDE|/v", "x|/password:***|/v"),
        (
            r#"x|{"password" : "HIDE HIDE", "n": 1}"#,
            r#"x|{"password" : "***", "n": 1}"#,
        ),
        (
            r#"x|{\"token\":\"HIDE\",\"n\":1}"#,
            r#"x|{\"token\":\"***\",\"n\":1}"#,
        ),
        (
            "x|-e|f(secret = 'HIDE', 'key' => 'HIDE')",
            "x|-e|f(secret = '***', 'key' => '***')",
        ),
        (
            "x|root:HIDE@tcp(db:3306)/app",
            "x|root:***@tcp(db:3306)/app",
        ),
        (
            "x|--dsn=root:/HIDE@é@unix(/s)/app",
            "x|--dsn=root:***@unix(/s)/app",
        ),
        ("x|--proxy|me:HIDE@proxy:80", "x|--proxy|me:***@proxy:80"),
        (
            "x|-c|alter role a password 'HIDE'",
            "x|-c|alter role a password '***'",
        ),
        (
            "x|-e|USER a IDENTIFIED BY 'HIDE'",
            "x|-e|USER a IDENTIFIED BY '***'",
        ),
        (
            "sh|-c|curl -u HIDE u; mysql -pHIDE!a db",
            "sh|-c|curl -u *** u; mysql -p*** db",
        ),
        ("docker|login|-p|HIDE|host", "docker|login|-p|***|host"),
        ("x|glrt-HIDE0123456789abcdef", "x|***"),
        (
            "x|-----BEGIN EC PRIVATE KEY-----\nHIDE\n-----END EC PRIVATE KEY----- b",
            "x|-----BEGIN EC PRIVATE KEY-----\n***-----END EC PRIVATE KEY----- b",
        ),
    ] {
        assert_eq!(mask(line), shown);
        assert_eq!(mask(shown), shown);
        assert_eq!(masked_as_at_first(&words(line)), words(line));
    }
}

#[test]
fn name_is_masked_though_the_system_has_cut_it_short() {
    for (name, title, shown) in [
        ("w --token=abcde", "", "w --token=***"),
        ("pg://me:abcdefg", "", "pg://me:***"),
        ("w ghp_012345678", "w ghp_0123456789abcdefghij", "w ***"),
        (
            "redis-server",
            "redis-server --requirepass x",
            "redis-server",
        ),
        ("tmux: server", "tmux", "tmux: server"),
        ("kworker/u16:2-e", "", "kworker/u16:2-e"),
    ] {
        assert_eq!(masked_name(name, &words(title)), shown);
        assert_eq!(masked_name(shown, &masked(&words(title))), shown);
    }
}

#[test]
fn no_text_causes_a_panic() {
    let pieces = [
        "token", "Bearer", "curl", "-u", "x-key", "é", ":", "=", "@", " ", "\"", "'", "\\", "/",
        "|", "://", "Basic",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let line = String::from_iter((0..8).filter_map(|_| random.choice(pieces)));
        masked_name(&line, &masked(&words(&line)));
    }
}
