"""Works out how accounting's rows change the stored runs, without touching a database.

`segments` prepares each row, `merge` finds its run and applies the other modules' rules, and `differences`
says what is then to be written.
"""
