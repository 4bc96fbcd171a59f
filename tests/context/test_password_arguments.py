"""A password as the argument of a command, a statement or a call. All here are made up."""

import pytest

from askllm.context.secrets import Found, redact

# Nothing but a password can stand in these places.
CERTAIN = r"""
curl -u deploy:§ https://example.com
curl -fsSu 'deploy:§' https://example.com
curl --user=me@example.com:§ https://example.com
curl -X POST \⏎  --proxy-user deploy:§ \⏎  https://example.com
["curl", "-u", "deploy:§", url]
http -a deploy:§ example.com
smbclient //files/share -U deploy%§
lftp -u deploy,§ files
mysql -h db -u root -p§ shop
mysqldump -uroot -p'§' shop
run(["mysql", "-uroot", "-p§"])
7z a -p§ out.7z
sshpass -p § ssh -p 2222 deploy@host
docker login -u deploy -p "§" registry.example.com
redis-cli -h cache -a § ping
mongosh -u deploy -p § shop
sqlcmd -S db -U sa -P '§'
ldapsearch -x -D cn=admin -w §
zip -P § out.zip a.txt
migrate --password '§'
ENV DB_PASSWORD §
CREATE USER 'shop'@'%' IDENTIFIED BY '§';
alter user shop identified with caching_sha2_password⏎  by '§';
CREATE ROLE shop WITH LOGIN PASSWORD '§';
ALTER USER shop WITH ENCRYPTED PASSWORD '§';
RUN echo "root:§" | chpasswd
echo § | sudo -S reboot
echo '§' | docker login -u deploy --password-stdin
htpasswd -bc users.txt deploy §
sql.Open("mysql", "shop:§@tcp(db:3306)/shop")
"""
# A name or a word can, so a password needs a digit or a sign.
LIKELY = r"""
ENV DB_PWD "§"
set -gx PGPASSWORD §
setx DB_PASS §
#define WIFI_PASSWORD "§"
requirepass §
migrate --password § --yes
migrate --db-password=§
migrate --verbose --pass \⏎  §
keytool -list -storepass §
gpg --batch --passphrase § -d a.gpg
openssl rsa -passin pass:§
az login -u deploy -p §
New-Thing -Password § -Force
ConvertTo-SecureString "§" -AsPlainText
net user deploy § /add
rabbitmqctl add_user deploy §
sqlplus shop/§@db
CREATE USER shop IDENTIFIED BY §;
SET PASSWORD FOR 'shop'@'%' = '§';
CMD ["migrate", "--password", "§", "--yes"]
args = [⏎    "--password",⏎    "§",⏎]
args:⏎  - --password⏎  - §
smtp.login("deploy", "§")
ftp.login(⏎    user(),⏎    '§',⏎)
requests.get(url, auth=("deploy", "§"))
Net::HTTP.get(auth: ["deploy", "§"])
HTTPBasicAuth(user, "§")
new NetworkCredential("deploy", "§");
smtp.PlainAuth("", "me@example.com", "§", host)
new PasswordAuthentication("deploy", "§".toCharArray())
source.setPassword("§");
bcrypt.hashpw(b"§", salt)
bcrypt.GenerateFromPassword([]byte("§"), 10)
User.objects.create_superuser("deploy", "me@example.com", "§")
"""
# These mostly hold something else.
RANDOM = r"""
anything -u deploy -p §
anything -u deploy:§
anything --client-secret §
ENV API_KEY §
machine example.com login deploy password §
AUTH §
masterauth §
kinit deploy <<< '§'
DriverManager.getConnection(url, "deploy", "§");
mysqli_connect("db", "deploy", "§", "shop");
new PDO($dsn, $user, '§');
Warehouse("deploy", "§")
page.fill("#password", "§")
"""
MADE_UP = ["Xk29vLq7Tz41", "Xk29-vLq7-Tz41", "Summer2024!", "Tr0ub4dor&3x"]


def lines(block):
    return [line.replace("⏎", "\n") for line in block.strip().split("\n")]


@pytest.mark.parametrize(
    ("shape", "passwords"),
    [
        *((shape, [*MADE_UP, "hunter2", "correcthorse"]) for shape in lines(CERTAIN)),
        *((shape, [*MADE_UP, "hunter2"]) for shape in lines(LIKELY)),
        *((shape, MADE_UP) for shape in lines(RANDOM)),
    ],
)
def test_only_the_password_is_blanked(shape, passwords):
    line = shape.partition("§")[0].count("\n") + 2
    for password in passwords:
        for ending in ("\n", "\r\n"):
            text = f"# é\n{shape}\nnext\n".replace("\n", ending)
            result = redact(text.replace("§", password))
            assert result.text == text.replace("§", "[REDACTED]")
            assert result.found == (Found("password", line),)


@pytest.mark.parametrize("stand_in", ["$PASSWORD", "${DB_PASS}", "<password>", "PASSWORD", "{0}"])
def test_a_placeholder_is_no_password(stand_in):
    texts = [
        shape.replace("§", stand_in) for shape in lines(CERTAIN) + lines(LIKELY) + lines(RANDOM)
    ]
    assert [text for text in texts if redact(text).found] == []


ORDINARY = r"""
mkdir -p build/x86_64 && docker run -p 8080:80 -u app:staff image
docker run -p 127.0.0.1:3306:3306 mysql
mysql -u root -p shop_production
mysql -P 3306 --protocol=tcp -proot
ssh -p 2222 host; find . -path ./vendor -prune -print
docker login --password-stdin registry.example.com
Give the --password option, or --password-file secrets/db1.txt
The password must hold 8 characters, and is hashed with password sha256.
parser.add_argument("--password", "-p", help="the password")
run(["migrate", "--password", password2])
password VARCHAR(255) NOT NULL, old_password varchar2
proxy_pass http://backend1:8080;
A user is identified by their address.
login(username, password)
run("migrate --password " + given + " --yes")
sql = "IDENTIFIED BY '" + given + "'"
login("deploy", os.environ["DB_PASSWORD"])
authenticate(request, "oauth2", "sha256")
connect("db1.example.com", "utf8mb4")
check_password(user, "pbkdf2_sha256")
kubectl create --secret tls-cert-2024 --key server1.key
"""


@pytest.mark.parametrize("code", lines(ORDINARY))
def test_other_arguments_are_left_alone(code):
    assert redact(code).text == code
