from tests.features.review import scene


def test_it_shows_new_files_and_no_secrets_and_leaves_the_index_alone(world, mock):
    scene.change(world)
    world.write("new.py", "untracked = True\n")
    world.write(".env", "PASSWORD=hunter2\n")
    index = (world.project / ".git/index").read_bytes()
    done = world.run("diff")
    assert done.returncode == 0, done
    assert "|-    if not prices:" in done.stdout
    assert "untracked = True" in done.stdout
    assert "hunter2" not in done.stdout
    assert "Left out: .env" in done.stdout
    assert (world.project / ".git/index").read_bytes() == index
    assert mock.requests == []
    assert world.run("diff", "staged").stdout == "There are no changes to show.\n"


def test_it_shows_a_change_of_any_size_as_reviewers_get_it(world):
    scene.commit(world, {"a.py": "a = 1 \n"})
    world.write("a.py", "a = 1\n")
    world.write("large.txt", ("word " * 200 + "\n") * 1000)
    world.write("Cargo.lock", '[[package]]\nname = "serde"\nversion = "1"\n')
    shown = world.run("diff").stdout
    assert "\n1000|+word" in shown
    assert "2|+added: serde 1\n" in shown
    assert "Needed no reading: a.py (white space)." in shown


def test_outside_a_repository_it_says_so(world):
    done = world.run("diff")
    assert (done.returncode, done.stdout) == (2, "")
    assert "repository" in done.stderr
