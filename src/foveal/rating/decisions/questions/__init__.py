"""Did the advice help, did the map add anything, and did readers follow wrong advice?"""
