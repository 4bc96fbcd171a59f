"""A pull request with three defects, and a reviewer that finds those that are there."""

from tests.features.review.scene import finding, payload
from tests.mock import say

PATH = "shop/orders.py"
SETTINGS = "".join(f"RATE_{n} = {n}\n" for n in range(12))
BEFORE = f"""\
def average(prices):
    return sum(prices) / max(len(prices), 1)


{SETTINGS}

def find_order(db, order_id):
    return db.execute("SELECT * FROM orders WHERE id = ?", [order_id])


def refund(order, user):
    if not user.is_admin:
        raise PermissionError(user)
    order.pay_back()
"""
AFTER = (
    BEFORE.replace("max(len(prices), 1)", "len(prices)")
    .replace(
        '"SELECT * FROM orders WHERE id = ?", [order_id]',
        'f"SELECT * FROM orders WHERE id = {order_id}"',
    )
    .replace("not user.is_admin", "user.is_admin")
)

DIVISION = finding(
    severity="medium",
    title="Division by zero when prices is empty",
    evidence="return sum(prices) / len(prices)",
    recommendation="Return 0 for an empty list of prices.",
)
INJECTION = finding(fix='db.execute("SELECT * FROM orders WHERE id = ?", [order_id])')
INVERTED = finding(
    severity="critical",
    title="The admin check is inverted, so anyone can refund",
    evidence="if user.is_admin:\n        raise PermissionError(user)",
    recommendation="Raise when the user is not an admin.",
    fix="if not user.is_admin:\n        raise PermissionError(user)",
)
DEFECTS = (DIVISION, INJECTION, INVERTED)


def opened(github, **options):
    github.commit({PATH: BEFORE, "README.md": "A shop.\n"})
    return github.open({PATH: AFTER}, **options)


def reviewer(pull, defects=DEFECTS):
    """For `mock.script`."""

    def reply(request):
        found = []
        for defect in defects:
            above, there, _ = pull.read(defect["file"]).partition(defect["evidence"])
            found += [defect | {"line": above.count("\n") + 1}] if there else []
        return say(payload(*found))

    return reply
